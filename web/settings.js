// Everything that the reader has chosen. It lives in the URL, so Back undoes a step and a link shares it.

const DEFAULTS = {
  data: '', // The index of a view and event.
  tab: '', // 'functions', or the flame graph.
  range: '', // From and to, in nanoseconds.
  threads: '',
  hide: '', // Categories.
  invert: '',
  kernel: '',
  addresses: '',
  idle: '',
  search: '',
  zoom: '', // The path of functions to the box that is zoomed to.
  sort: '',
  function: '',
  slice: '',
  woke: '', // After a jump to a waker: the wait that `slice` ended.
  call: '',
  width: '', // Which run gives a comparison's boxes their widths.
  theme: '',
};

/** @typedef {typeof DEFAULTS} Settings */

/** @type {Partial<Settings>} */
export const NO_PANEL = {function: '', slice: '', woke: '', call: ''};

/** @returns {Settings} */
export function currentSettings() {
  return {...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1)))};
}

/**
 * @param {Partial<Settings>} changes
 * @param {boolean} minor Typing and stepping make no entries in the history.
 */
export function change(changes, minor = false) {
  const chosen = Object.entries({...currentSettings(), ...changes}).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(chosen)}`;
  if (hash !== (location.hash || '#'))
    history[minor ? 'replaceState' : 'pushState'](null, '', hash);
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
