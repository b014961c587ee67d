"use strict";

// Python has written the model as a list of steps, each an operation on earlier vectors.
// A blank is NaN, and a vector of one value stands for that value throughout.
const each = (f) => (a) => a.map(f);
const pairwise = (f) => (a, b) =>
  (a.length > 1 ? a : b).map((_, i) => f(a[i % a.length], b[i % b.length]));
const running = (f) => (a) => {
  let total;
  return a.map((x, i) => (total = i ? f(total, x) : x));
};
const logAddExp = (x, y) => Math.max(x, y) + Math.log1p(Math.exp(-Math.abs(x - y)));

const OPERATIONS = {
  add: pairwise((x, y) => x + y),
  subtract: pairwise((x, y) => x - y),
  multiply: pairwise((x, y) => x * y),
  divide: pairwise((x, y) => x / y),
  maximum: pairwise(Math.max),
  minimum: pairwise(Math.min),
  logaddexp: pairwise(logAddExp),
  otherwise: pairwise((x, y) => (Number.isNaN(x) ? y : x)),
  negative: each((x) => -x),
  exp: each(Math.exp),
  log: each(Math.log),
  floor: each(Math.floor),
  isnan: each((x) => Number(Number.isNaN(x))),
  running_add: running((x, y) => x + y),
  running_logaddexp: running(logAddExp),
  take: (a, places) => places.map((i) => a[i]),
  join: (...parts) => [].concat(...parts),
  dot(a, matrix) {
    const width = matrix.length / a.length;
    const sums = new Array(width).fill(0);
    a.forEach((x, i) => {
      for (let j = 0; j < width; j++) sums[j] += x * matrix[i * width + j];
    });
    return sums;
  },
  // The expected value of a target given the known z, by sweeping them out one at a time.
  regress(z, correlations) {
    const size = z.length + 1;
    const rows = [0, ...z].map((x, i) => [...correlations.slice(i * size, (i + 1) * size), x]);
    rows.forEach((pivot, k) => {
      if (k === 0 || Number.isNaN(z[k - 1])) return;
      for (const row of rows.filter((other) => other !== pivot)) {
        const factor = row[k] / pivot[k];
        pivot.forEach((x, j) => (row[j] -= factor * x));
      }
    });
    return [-rows[0][size]];
  },
};

function evaluator(steps, values) {
  const results = [values];
  return function result(step) {
    const [name, ...inputs] = steps[step];
    if (name === "constant") return inputs[0];
    if (!results[step]) results[step] = OPERATIONS[name](...inputs.map(result));
    return results[step];
  };
}

const brief = (x) => String(Number(x.toPrecision(Math.abs(x) < 1000 ? 4 : 10)));

// Return {value}, with a note or an error. A choice is given by its position in the list.
function readField(field, typed) {
  const text = typed.trim().replace("\u2212", "-");
  if (field.kind === "unused") return { value: 0 };
  if (text === "" && field.kind === "tick") return { value: 0 };
  if (text === "") return field.optional ? { value: NaN } : { error: "Needed.", isEmpty: true };
  if (field.choices) return { value: field.choices[text][1] };
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    return { error: `Write ${text.replace(",", "")} or ${text.replace(",", ".")}, without a comma.` };
  }
  if (!/^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?$/i.test(text)) {
    return { error: "Write a number alone, such as 12.5." };
  }
  const value = Number(text.replace(",", "."));
  const range = `the model's patients, who had ${brief(field.low)} to ${brief(field.high)}`;
  if (field.codes.includes(value)) {
    return { error: `${value} looks like a code for "unknown" beside ${range}.` };
  }
  if (field.far.some(([low, high]) => low < value && value < high)) {
    return { error: `This is far from ${range}. Check the unit.` };
  }
  const outside = value < field.low || value > field.high;
  return outside ? { value, note: `This lies outside ${range}.` } : { value };
}

// Return what was read of each field and, if all is well, each cause's risks along the grid.
function assess(spec, typed) {
  const read = spec.fields.map((field, j) => readField(field, typed[j]));
  const values = read.map((one) => one.value);
  // A form of tick boxes alone is complete with none ticked.
  const isUntouched = typed.every((text) => text.trim() === "") && values.some(Number.isNaN);
  if (read.some((one) => one.error) || isUntouched) return { read };
  const result = evaluator(spec.steps, values);
  const all = result(spec.risks[spec.stratum === null ? 0 : values[spec.stratum]]);
  if (!all.every(Number.isFinite)) return { read };
  const risks = [];
  for (let start = 0; start < all.length; start += spec.grid.length) {
    risks.push(all.slice(start, start + spec.grid.length).map((x) => Math.min(Math.max(x, 0), 1)));
  }
  const filled = spec.fields.flatMap((field, j) => {
    if (!Number.isNaN(values[j])) return [];
    const taken = field.kind === "number" ? brief(result(field.filled)[0]) : "an average of its choices";
    const counts = field.flagged ? " The model also weighs that it is unknown." : "";
    return [`${field.label} was left blank, and is taken as ${taken}.${counts}`];
  });
  return { read, risks, filled };
}
