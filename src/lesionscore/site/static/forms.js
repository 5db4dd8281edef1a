// What every form of the site does.

// A part with data-when="name=a b" shows, and is sent, only while that field has one of the values.
function showWhatApplies(form) {
  for (const part of form.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(" ").includes(form.elements[name].value);
  }
  for (const field of form.querySelectorAll("[data-when] :is(input, select, textarea)"))
    field.disabled = Boolean(field.closest("[hidden]"));
}

for (const form of document.forms) {
  showWhatApplies(form);
  form.addEventListener("change", () => showWhatApplies(form));
  // A second click must not do it twice.
  if (form.method === "post")
    form.addEventListener("submit", (event) => {
      if (form.ariaBusy) event.preventDefault();
      form.ariaBusy = "true";
    });
}
addEventListener("pageshow", () => {
  for (const form of document.forms) {
    form.ariaBusy = null;
    showWhatApplies(form);
  }
});
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

// What is stored must be what the preview has shown.
const confirm = document.querySelector("#confirm button");
document.getElementById("questions")?.addEventListener("input", () => {
  if (!confirm) return;
  confirm.setAttribute("disabled", "");
  document.getElementById("unread").hidden = false;
  document.getElementById("answer").className = "main";
});
