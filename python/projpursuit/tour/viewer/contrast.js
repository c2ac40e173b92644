// The columns that distinguish the selected rows from the others.

const CONTRAST_SAMPLE_COUNT = 2000;
const MAX_CONTRAST_COLUMNS = 5;

/** Returns the Kolmogorov-Smirnov distance between two sorted samples. */
function computeKolmogorovDistance(left, right) {
  let [i, j, distance] = [0, 0, 0];
  while (i < left.length && j < right.length) {
    const value = Math.min(left[i], right[j]);
    while (left[i] === value) i++;
    while (right[j] === value) j++;
    distance = Math.max(distance, Math.abs(i / left.length - j / right.length));
  }
  return distance;
}

/** Compares two sorted samples by their distributions, and describes them by their medians. */
function compareNumbers(samples) {
  const medians =
    samples.map((sample) => (sample[(sample.length - 1) >> 1] + sample[sample.length >> 1]) / 2);
  const range = Math.max(...samples.map((sample) => sample.at(-1) - sample[0]));
  const gap = Math.abs(medians[0] - medians[1]);
  return {
    distance: computeKolmogorovDistance(...samples),
    relativeGap: gap / range || 0,
    texts: medians.map((median) => formatNumber(median, 1000 * (gap || range || 1))),
  };
}

/** Compares two samples of class codes by the class that is most overrepresented in the first. */
function compareClasses(samples, classes) {
  const [selected, others] = samples.map((sample) => {
    const counts = classes.map(() => 0);
    for (const code of sample) counts[code]++;
    return counts.map((count) => count / sample.length);
  });
  const differences = selected.map((fraction, code) => fraction - others[code]);
  const code = differences.indexOf(Math.max(...differences));
  return {
    distance: differences[code],
    relativeGap: 0,
    className: classes[code],
    texts: [selected, others].map((fractions) => `${Math.round(100 * fractions[code])}%`),
  };
}

/** Returns the columns in which the selection differs most from the other rows, best first. */
function rankColumns(rows) {
  const findRows = (predicate) => rows.findRows(predicate, CONTRAST_SAMPLE_COUNT);
  const includedOthers = findRows((row) => !rows.selected[row] && rows.included[row]);
  const rowSets = [
    findRows((row) => rows.selected[row]),
    includedOthers.length ? includedOthers : findRows((row) => !rows.selected[row]),
  ];
  // A numeric color column is both an annotation and a projected column.
  const columns = new Map(rows.columns.map((column) => [column.name, column]));
  return [...columns.values()]
    .filter((column) => column !== rows.groupColumn && rows.isColorable(column))
    .flatMap(({ name, classes, getValue }) => {
      const samples =
        rowSets.map((set) => Float64Array.from(set.map(getValue).filter(Number.isFinite)).sort());
      if (samples.some((sample) => !sample.length)) return [];
      return { name, ...(classes ? compareClasses(samples, classes) : compareNumbers(samples)) };
    })
    .filter(({ distance }) => distance > 0)
    .sort((left, right) => right.distance - left.distance || right.relativeGap - left.relativeGap)
    .slice(0, MAX_CONTRAST_COLUMNS);
}

/** Returns the table rows that describe the result of `rankColumns`. */
function describeContrast(rows) {
  const ranking = rows.selectedCount ? rankColumns(rows) : [];
  if (!ranking.length) return [];
  const headings = ["differs most in", "selected", "others"];
  return [
    createHtml("tr", {}, ...headings.map((text) => createHtml("th", {}, text))),
    ...ranking.map(({ name, className, distance, texts }) => {
      const label = className === undefined ? name : `${name} = ${className}`;
      const attributes = {
        title: `${label}: distance ${distance.toFixed(2)}`,
        style: `--pp-distance: ${100 * distance}%`,
      };
      const cells = texts.map((text) => createHtml("td", { title: text }, text));
      return createHtml("tr", {}, createHtml("td", attributes, label), ...cells);
    }),
  ];
}
