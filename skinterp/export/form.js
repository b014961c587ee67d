"use strict";

const byId = (id) => document.getElementById(id);
const PLOT = { left: 46, top: 10, width: 320, height: 190 };
const left = new Set(); // fields that the user has been in and left

function percent(risk) {
  if (risk < 0.001) return "< 0.1%";
  return risk > 0.999 ? "> 99.9%" : `${(100 * risk).toFixed(1)}%`;
}

function typedIn(input) {
  if (!input) return "";
  return input.type === "checkbox" ? (input.checked ? "0" : "") : input.value;
}

function roundStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 5));
  return power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= 5.001);
}

function draw(name, attributes, text = "") {
  const shape = document.createElementNS(byId("plot").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
  shape.textContent = text;
  byId("plot").append(shape);
}

function drawCurves(risks) {
  const end = SPEC.grid[SPEC.grid.length - 1];
  const highest = Math.max(0.05, ...risks.flat());
  const step = roundStep(highest);
  const top = Math.ceil(highest / step - 1e-9) * step;
  const x = (time) => PLOT.left + (PLOT.width * time) / end;
  const y = (risk) => PLOT.top + PLOT.height * (1 - risk / top);
  byId("plot").replaceChildren();
  for (let risk = 0; risk <= top * 1.001; risk += step) {
    draw("line", { x1: x(0), x2: x(end), y1: y(risk), y2: y(risk) });
    draw("text", { x: x(0) - 6, y: y(risk) + 4, "text-anchor": "end" }, `${brief(100 * risk)}%`);
  }
  for (let time = 0; time <= end * 1.001; time += roundStep(end)) {
    draw("line", { x1: x(time), x2: x(time), y1: y(0), y2: y(0) + 5 });
    draw("text", { x: x(time), y: y(0) + 19, "text-anchor": "middle" }, brief(time));
  }
  risks.forEach((curve, cause) => {
    const points = curve.map((risk, i) => `${x(SPEC.grid[i])},${y(risk)}`).join(" ");
    draw("polyline", { points, class: `cause${cause % 5}` });
  });
}

function update() {
  const inputs = SPEC.fields.map((_, j) => byId(`field${j}`));
  const { read, risks, filled } = assess(SPEC, inputs.map(typedIn));
  inputs.forEach((input, j) => {
    if (!input) return;
    // While a number is being typed, its first digits are no mistake.
    const isDue = left.has(input) || (!read[j].isEmpty && input !== document.activeElement);
    const error = isDue && read[j].error;
    input.setAttribute("aria-invalid", Boolean(error));
    byId(`message${j}`).textContent = error || read[j].note || "";
    byId(`message${j}`).className = error ? "error" : "note";
  });
  const waiting = SPEC.fields.filter((_, j) => read[j].error).map((field) => field.label);
  const request = waiting.length ? `Fill in or correct: ${waiting.join("; ")}.` : "Enter a patient.";
  byId("status").textContent = risks ? filled.join(" ") : `No risk yet. ${request}`;
  byId("results").hidden = !risks;
  document.querySelectorAll("td").forEach(({ dataset, firstElementChild }) => {
    const risk = risks && risks[dataset.cause][SPEC.shown[dataset.time]];
    firstElementChild.textContent = risks ? percent(risk) : "";
  });
  if (risks) drawCurves(risks);
}

byId("form").addEventListener("input", ({ target }) => {
  left.delete(target);
  update();
});
byId("form").addEventListener("focusout", ({ target }) => {
  left.add(target);
  update();
});
byId("form").addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter") left.add(target);
  update();
});
byId("form").addEventListener("submit", (event) => event.preventDefault());
byId("form").addEventListener("reset", () => {
  left.clear();
  setTimeout(update);
});
addEventListener("pageshow", update);
