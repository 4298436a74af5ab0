const choices = [...document.querySelectorAll("select[data-row]")];
const save = document.getElementById("save");
document.addEventListener("change", () => (save.disabled = !choices.some((choice) => choice.value)));
save.addEventListener("click", () => {
  const lines = choices.filter((choice) => choice.value).map((choice) => `${choice.dataset.row},${choice.value}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`quarantine_id,decision\n${lines.join("\n")}\n`], { type: "text/csv" }));
  link.download = `decisions-${new Date().toISOString().slice(0, 19).replace(/\D/g, "")}.csv`;
  link.click();
});
