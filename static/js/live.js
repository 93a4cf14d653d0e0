// A live page polls its own address and is morphed in place, which keeps focus and scroll. This keeps the rest.

htmx.config.morphIgnore.push("open", "aria-busy");
htmx.config.noSwap.push("4xx", "5xx");

// A form stays as it was once someone types in it. Its hidden fields then still name what they were looking at.
document.addEventListener("input", (event) => event.target.form?.setAttribute("hx-morph-skip", ""));

document.addEventListener("htmx:before:request", (event) => {
  if (event.target.id === "content" && document.hidden) event.preventDefault();
});

// The next good answer hides the banner again.
for (const failure of ["htmx:error", "htmx:response:error"]) {
  document.addEventListener(failure, (event) => {
    if (event.target.id === "content") document.getElementById("connection-lost").hidden = false;
  });
}
