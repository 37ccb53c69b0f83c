// A list whose headings sort it.
import {button, byId, element, fill} from './dom.js';
import {counted, formatShare} from './format.js';
import {change} from './settings.js';

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} name
 * @property {string} [key] What the address calls it, if not its name in lower case.
 * @property {string} look Classes of the style sheet, which set its width. An `optional` one gives way when narrow.
 * @property {(item: Item) => Node | string} cell
 * @property {(item: Item) => number | string} [value] Sorts it: numbers from the largest, and texts from A.
 * @property {string} [title]
 */

const ROWS_SHOWN = 300;

/**
 * A column of weights, with their shares of the whole.
 * @template Item
 * @param {string} name
 * @param {(item: Item) => number} value
 * @param {(weight: number) => string} format
 * @param {number} whole
 * @returns {Column<Item>}
 */
export function weightColumn(name, value, format, whole) {
  return {name, look: 'number weight', value, cell: item => value(item) ?
    element('span', {'data-weight': String(value(item))}, format(value(item)),
      element('span', {class: 'dim share'}, formatShare(value(item), whole))) : ''};
}

/**
 * A column of text that does something when clicked.
 * @template Item
 * @param {string} name
 * @param {(item: Item) => string} value
 * @param {(item: Item) => Partial<import('./settings.js').Settings>} changes
 * @returns {Column<Item>}
 */
export function linkColumn(name, value, changes) {
  return {name, look: '', value,
    cell: item => button({class: 'link', title: value(item)}, () => change(changes(item)), value(item))};
}

/**
 * @template Item
 * @param {Column<Item>[]} columns The first sorts it unless `sort` names another.
 * @param {Item[]} items Those that compare equal stay in this order.
 * @param {{sort: string, noun: string, ifNone: string, isCurrent?: (item: Item) => boolean}} options
 */
export function showTable(columns, items, {sort, noun, ifNone, isCurrent = () => false}) {
  const reversed = sort.startsWith('-');
  const keyOf = (/** @type {Column<Item>} */ {key, name}) => key || name.toLowerCase();
  const sorter = columns.find(each => each.value && keyOf(each) === sort.slice(Number(reversed))) || columns[0];
  const values = items.map(sorter.value || (() => 0)), descends = (typeof values[0] !== 'string') !== reversed;
  const order = [...items.keys()].sort((a, b) =>
    (Number(values[a] > values[b]) - Number(values[a] < values[b])) * (descends ? -1 : 1));
  const headings = columns.map(column => {
    const {name, look, value, title = ''} = column, key = keyOf(column), isSorter = column === sorter;
    return element('th', {class: look, title, 'aria-sort': !isSorter ? 'none' : descends ? 'descending' : 'ascending'},
      value ? button({class: 'link'}, () => change({sort: isSorter && !reversed ? `-${key}` : key}), name) : name);
  });
  const rows = order.slice(0, ROWS_SHOWN).map(i => element('tr', {class: isCurrent(items[i]) ? 'current' : ''},
    ...columns.map(({look, cell}) => element('td', {class: look}, cell(items[i])))));
  const left = items.length - rows.length;
  const remark = left ? `${counted(left, `more ${noun}`)}: filter or sort to see them.` : rows.length ? '' : ifNone;
  fill(byId('list'), [
    element('table', {}, element('thead', {}, element('tr', {}, ...headings)), element('tbody', {}, ...rows)),
    remark && element('p', {class: 'empty'}, remark),
  ]);
}
