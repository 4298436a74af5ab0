// Every page works without this. It adds keys, corrections in bulk, and one sign-in for the console and Prefect.
const all = (selector) => [...document.querySelectorAll(selector)];

const login = document.getElementById("login");
if (login) {
  const KEY = "prefect-password"; // where the Prefect UI, which has this origin, keeps it
  const field = login.elements.password;
  login.addEventListener("submit", () => localStorage.setItem(KEY, btoa(field.value.trim())));
  if ("wrong" in login.dataset) localStorage.removeItem(KEY);
  else field.value = decodeURIComponent(location.hash.slice(1)) || atob(localStorage.getItem(KEY) ?? "");
  history.replaceState(null, "", location.pathname + location.search);
  if (field.value) login.requestSubmit();
}

if (document.referrer.startsWith(location.origin)) for (const link of all("[data-back]")) link.href = document.referrer;

document.addEventListener("change", ({ target }) => {
  if (target.id === "every") for (const box of all("[name=row][type=checkbox]")) box.checked = target.checked;
});

document.addEventListener("input", ({ target }) => {
  if (target.name.startsWith("cell-")) target.form.querySelector("[value=keep]").textContent = "Correct";
});

document.getElementById("many")?.addEventListener("formdata", ({ formData }) => {
  for (const cell of all("[name^=cell-]")) if (cell.value !== cell.defaultValue) formData.set(cell.name, cell.value);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input:not([type=checkbox])")) return key === "Escape" && target.blur();
  const stops = all("[data-stop]");
  const here = target.closest("[data-stop]");
  if (key === "j" || key === "k") {
    const next = stops[Math.max(0, stops.indexOf(here) + (key === "j" ? 1 : -1))];
    (next?.querySelector("[type=checkbox], .acts a, .acts button") ?? next?.querySelector("a, button"))?.focus();
  } else if (key === "x") {
    here?.querySelector("[type=checkbox]")?.click();
  } else {
    const control = all("[data-key]").find((each) => each.dataset.key === key);
    if (!control) return;
    event.preventDefault();
    control.matches("input") ? control.focus() : control.click();
  }
});
