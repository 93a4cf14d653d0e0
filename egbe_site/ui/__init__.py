"""What all pages share: navigation, wording of figures, status looks and charts."""
