// Quantities and names as people read them.

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];

/** @param {number} ns */
export function formatDuration(ns) {
  const [size, unit] = TIME_UNITS.find(([least]) => ns >= least * 0.9995) || [1, 'ns'];
  const value = ns / size;
  return `${value >= 99.95 || size === 1 ? formatCount(value) : value.toPrecision(3)} ${unit}`;
}

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * A percentage. One that is merely close to 0% or 100% is never rounded to it.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  if (percent > 0 && percent < 0.05)
    return '<0.1%';
  return percent > 100 - 1e-9 ? '100%' : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

/**
 * A moment of the recording, in seconds.
 * @param {number} ns
 * @param {number} resolutionNs The smallest difference that must show.
 */
export function formatMoment(ns, resolutionNs) {
  return `${(ns / 1e9).toFixed(Math.min(9, Math.max(0, Math.ceil(8.999 - Math.log10(resolutionNs || 1)))))} s`;
}

/**
 * Spells out the characters that would be invisible, or would reorder the text around them.
 * @param {string} text
 */
export function visible(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, character => {
    const code = character.charCodeAt(0);
    return (code > 0xff ? '\\u' : '\\x') + code.toString(16).padStart(2, '0');
  });
}

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}
