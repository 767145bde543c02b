// Shows the CSV file's table for reading: what varies and the main figures first, in human units.

// A browser takes seconds to lay out thousands of rows.
const MOST_SHOWN = 300;
const MAIN_FIGURES = ["total_ms", "time_ms", "total_low_ms", "total_high_ms", "verdict", "factor", "before_ms", "after_ms",
  "kernel_gbps", "kernel_gflops", "upload_gbps", "download_gbps", "watts", "joules", "status"];
// The columns from the first of these on say what came of a cell, and those before it which cell it is.
const FIRST_OUTCOMES = ["work_group_setting", "purpose", "before_ms", "time_ms"];
const SELF_EXPLAINING = ["run", "series", "sweep", "device", "kernel", "buffer", "params", "tuning"];
const TITLES = { total_ms: "time", total_low_ms: "95% from", total_high_ms: "to", size_elements: "elements" };
const UNITS = { _ms: "", _bytes: "", _gbps: " GB/s", _gflops: " GFLOP/s", _percent: " %" };

const table = document.getElementById("cells");
const filter = document.getElementById("filter");

function inUnits(value, base, units, digits) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log2(value) / Math.log2(base) + 1e-9)));
  return `${Number((value / base ** power).toPrecision(digits))} ${units[power]}`;
}

function readable(name, field) {
  if (field === "" || isNaN(field)) return name === "device" && Object.hasOwn(ALIASES, field) ? ALIASES[field] : field;
  if (name.endsWith("_ms")) return inUnits(field * 1e6, 1000, ["ns", "µs", "ms", "s"], 3);
  if (name.endsWith("_bytes")) return inUnits(Number(field), 1024, ["B", "KiB", "MiB", "GiB"], 5);
  return field;
}

function title(name) {
  const suffix = Object.keys(UNITS).find(ending => name.endsWith(ending));
  return TITLES[name] ?? (suffix ? name.slice(0, -suffix.length) + UNITS[suffix] : name).replaceAll("_", " ");
}

const fileColumns = CELLS.header.map((name, index) => ({
  name,
  title: title(name),
  key: fields => fields[index],
  text: fields => readable(name, fields[index]),
  varies: CELLS.rows.some(fields => fields[index] !== CELLS.rows[0][index]),
  hasValues: new Set(CELLS.rows.map(fields => fields[index]).filter(field => field !== "")).size,
}));
const firstOutcome = fileColumns.findIndex(column => FIRST_OUTCOMES.includes(column.name));
const size = fileColumns.find(column => column.name.startsWith("size_"));
const axes = fileColumns.slice(0, firstOutcome).filter(column => column !== size);
// The group that a tuned kernel launches changes with its size, so a cell is named by its setting.
const setting = fileColumns.find(column => column.name === "work_group_setting");
const naming = axes.map(axis => (axis.name === "work_group" && setting ? { ...setting, name: axis.name } : axis))
  .filter(axis => axis.hasValues > 1);
// A value that most rows have goes without saying.
function usualValue(axis) {
  const values = CELLS.rows.map(axis.key).filter(field => field !== "").sort();
  const middle = values[values.length >> 1];
  const isUsual = 2 * values.filter(value => value === middle).length > values.length;
  return isUsual && !SELF_EXPLAINING.includes(axis.name) ? middle : "";
}
const usual = new Map(naming.map(axis => [axis, usualValue(axis)]));
const cellName = fields => naming.filter(axis => !["", usual.get(axis)].includes(axis.key(fields)))
  .map(axis => (SELF_EXPLAINING.includes(axis.name) ? "" : `${axis.name} `) + axis.text(fields)).join(" · ");
const main = MAIN_FIGURES.map(name => fileColumns.find(column => column.name === name))
  .filter(column => column && (column.varies || column.name.endsWith("_ms")));
const rest = [...fileColumns.slice(firstOutcome), ...axes].filter(column => !main.includes(column));
const columns = [
  ...(naming.length ? [{ title: "cell", key: cellName, text: cellName, classes: "held name" }] : []),
  { ...size, classes: "held" },
  ...main,
  ...rest.filter(column => column.varies),
];

// A size matches only as a whole, so that "2 MiB" does not find 32 MiB.
function matchers(query) {
  const sizes = /\b([\d.]+) ?(?:([kmg])(?:i?b)?|b)\b/g;
  const exact = [...query.matchAll(sizes)].map(([, number, prefix]) => number * 1024 ** " kmg".indexOf(prefix ?? " "))
    .map(bytes => fields => Number(size.key(fields)) === bytes || size.text(fields) === readable("_bytes", bytes));
  const words = query.replace(sizes, " ").match(/\S+/g) ?? [];
  const textOf = fields => [...fields, ...axes.map(axis => axis.text(fields))].join(" ").toLowerCase();
  return [...exact, ...words.map(word => fields => textOf(fields).includes(word))];
}

function showRows() {
  const tests = matchers(filter.value.toLowerCase());
  const matching = CELLS.rows.filter(fields => tests.every(test => test(fields)));
  table.tBodies[0].replaceChildren();
  for (const fields of matching.slice(0, MOST_SHOWN)) {
    const row = table.tBodies[0].insertRow();
    columns.forEach(column => Object.assign(row.insertCell(), { textContent: column.text(fields), className: column.classes ?? "" }));
  }
  const cut = matching.length > MOST_SHOWN ? `; the first ${MOST_SHOWN} are shown` : "";
  document.getElementById("shown").value = `${matching.length} of ${CELLS.rows.length} rows${cut}`;
}

// Numbers sort as numbers, and an empty field comes last in either direction.
function sortBy(column, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach(other => (other.ariaSort = null));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = CELLS.rows.map(fields => [column.key(fields), fields]);
  keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * (a - b || collator.compare(a, b)));
  CELLS.rows = keyed.map(([, fields]) => fields);
  showRows();
}

if (CELLS.rows.length) {
  const headings = table.tHead.insertRow();
  for (const column of columns) {
    const heading = headings.appendChild(document.createElement("th"));
    heading.className = column.classes ?? "";
    heading.append(button(column.title, () => sortBy(column, heading)));
  }
  const constants = rest.filter(column => !column.varies).map(column => `${column.title} ${column.text(CELLS.rows[0])}`);
  document.getElementById("constants").textContent = constants.length ? `In every row: ${constants.join(" · ")}` : "";
  filter.addEventListener("input", showRows);
  // After Back, a browser restores the filter's text only once the page has loaded.
  addEventListener("pageshow", () => setTimeout(showRows));
  showRows();
}

