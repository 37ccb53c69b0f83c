// The style sheet's colours, for canvases and for the small marks beside text.
import {element} from './dom.js';

/** @param {string} name A state, a kind of wait, or another of the style sheet's colours. */
function colorVariable(name) {
  return `--${name.toLowerCase().replace(/ /g, '-')}`;
}

/** @param {string} name */
export function colorOf(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(colorVariable(name)).trim();
}

/** @param {string} name */
export function swatch(name) {
  return element('span', {class: 'swatch', style: `background: var(${colorVariable(name)})`});
}

/**
 * A bar of the categories' shares of `whole`.
 * @param {{name: string}[]} categories
 * @param {ArrayLike<number>} mix
 * @param {number} whole
 */
export function mixBar(categories, mix, whole) {
  const parts = categories.flatMap(({name}, i) => mix[i] ? [element('span', {
    title: name,
    style: `width: ${100 * mix[i] / whole}%; background: var(${colorVariable(name)})`,
  })] : []);
  return element('div', {class: 'mix'}, ...parts);
}

/**
 * The indexes of the weights that are not 0, the largest first.
 * @param {ArrayLike<number>} mix
 */
export function largestFirst(mix) {
  return Array.from(mix, (_, i) => i).filter(i => mix[i] > 0).sort((a, b) => mix[b] - mix[a]);
}
