// Everything that the reader has chosen. It lives in the URL, so Back undoes a step and a link shares it.

const DEFAULTS = {
  data: '', // The index of a view and event.
  tab: '', // A list, or the flame graph.
  range: '', // From and to, in nanoseconds.
  threads: '',
  hide: '', // Categories.
  requests: '', // A bin of the histogram.
  awaited: '', // A row of what was waited for.
  invert: '',
  kernel: '',
  native: '',
  addresses: '',
  idle: '',
  search: '',
  zoom: '', // The path of functions to the box that is zoomed to.
  sort: '',
  function: '',
  slice: '',
  woke: '', // After a jump to a waker: the wait that `slice` ended.
  call: '',
  change: '', // One of a comparison's notable changes.
  width: '', // Which run gives a comparison's boxes their widths.
  theme: '',
};

/**
 * @typedef {typeof DEFAULTS} Settings
 * @typedef {{from: number, to: number}} Range
 */

/** @type {Range} */
export const ALL_TIME = {from: 0, to: Infinity};

/** @type {Partial<Settings>} */
export const NO_FILTERS = {range: '', threads: '', hide: '', requests: '', awaited: '', zoom: ''};

/** @type {Partial<Settings>} */
export const NO_PANEL = {function: '', slice: '', woke: '', call: ''};

/** @returns {Settings} */
export function currentSettings() {
  return {...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1)))};
}

/**
 * @param {Partial<Settings>} changes
 * @param {string} gesture Changes in a row that name the same one, as in typing, are one step for Back.
 */
export function change(changes, gesture = '') {
  const chosen = Object.entries({...currentSettings(), ...changes}).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(chosen)}`;
  if (hash !== (location.hash || '#'))
    history[gesture && gesture === history.state ? 'replaceState' : 'pushState'](gesture, '', hash);
  dispatchEvent(new Event('hashchange'));
}

/** @param {string} setting A list of whole numbers. Anything else in it is ignored. */
export function numbersIn(setting) {
  return setting.split('_').filter(text => /^\d+$/.test(text)).map(Number);
}

/** @param {number[]} numbers */
export function numberList(numbers) {
  return numbers.map(Math.round).join('_');
}

/**
 * The list of all indexes but one.
 * @param {number} index
 * @param {number} count
 */
export function allBut(index, count) {
  return numberList([...Array(count).keys()].filter(other => other !== index));
}

/**
 * The chosen range, or null for all of the recording.
 * @param {string} setting
 * @returns {Range | null}
 */
export function rangeIn(setting) {
  const [from, to] = numbersIn(setting);
  return to > from ? {from, to} : null;
}

/**
 * The index that a setting holds, or -1.
 * @param {string} setting
 * @param {number} count
 */
export function indexIn(setting, count) {
  const [index = count] = numbersIn(setting);
  return index < count ? index : -1;
}

/**
 * @param {string} setting
 * @param {number} number To add to the list, or to take out if it is there.
 */
export function toggled(setting, number) {
  const numbers = numbersIn(setting);
  return numberList(numbers.includes(number) ? numbers.filter(each => each !== number) : [...numbers, number]);
}
