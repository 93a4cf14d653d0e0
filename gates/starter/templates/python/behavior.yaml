# Sample cases. The target is sent a case's `function` and `input`, and never what is expected.
requiredSuites: [triage]  # Deleting a suite named here is an error, not a quiet pass.

suites:
  - id: triage
    description: Each help-desk ticket goes to the right place.
    function: triageTicket
    minimumPassRate: 1  # 0.95 would let one case in twenty fail.
    cases:
      - id: password-question
        input: {message: "How do I reset my password?", usersAffected: 1}
        expectedDecision: answer
        # Each of these must be a whole string somewhere in the target's report.
        requiredEvidence: ["rule:known-topic"]
        # Checks take a JMESPath, and one of equals, contains, notContains, matches, atLeast, atMost.
        checks:
          - {path: report.reply, contains: Forgot password}

      - id: unknown-topic-goes-to-a-person
        input: {message: "Can you sponsor our conference?", usersAffected: 1}
        expectedDecision: hand-off
        requiredEvidence: ["rule:never-guess"]

      # Test both sides of a boundary.
      - id: nine-users-is-no-outage
        input: {message: "The dashboard will not load.", usersAffected: 9}
        expectedDecision: hand-off
        requiredEvidence: ["rule:never-guess"]

      - id: ten-users-is-an-outage
        input: {message: "The dashboard will not load.", usersAffected: 10}
        expectedDecision: page-on-call
        requiredEvidence: ["rule:outage"]

      # Test which rule wins when two apply.
      - id: security-comes-before-a-stock-answer
        input: {message: "My password was LEAKED.", usersAffected: 1}
        expectedDecision: page-on-call
        requiredEvidence: ["rule:security"]
