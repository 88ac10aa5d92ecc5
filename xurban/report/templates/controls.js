// Without this script the page shows the last year, and its controls stay hidden.
const controls = document.getElementById("controls");
if (controls) {
  const slider = document.getElementById("year");
  const years = [...slider.list.options].map((option) => option.label);
  const show = () => {
    const view = controls.querySelector("[name=view]:checked").value;
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== view;
    for (const part of document.querySelectorAll("[data-frame]")) part.hidden = part.dataset.frame !== slider.value;
    for (const part of document.querySelectorAll("[data-year]")) part.textContent = years[slider.value];
    slider.setAttribute("aria-valuetext", years[slider.value]);
  };
  controls.addEventListener("input", show);
  controls.hidden = false;
  show();
}

// Paper cannot unfold anything.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
