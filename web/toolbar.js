// The controls that a recording and a comparison share.
import {button, byId, element, fill} from './dom.js';
import {allBut, change, currentSettings, numbersIn, toggled} from './settings.js';

/** @typedef {import('./settings.js').Settings} Settings */

const prefersDark = matchMedia('(prefers-color-scheme: dark)');

/** @param {string} id */
function inputOf(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Calls `render` now and whenever the settings change.
 * @param {(settings: Settings) => void | Promise<void>} render
 */
export function startControls(render) {
  const switches = /** @type {const} */ (['invert', 'kernel', 'native', 'addresses', 'idle']);
  const root = document.documentElement;
  let unfinished = 0;
  const update = async () => {
    const settings = currentSettings();
    root.dataset.theme = settings.theme || (prefersDark.matches ? 'dark' : 'light');
    switches.forEach(name => inputOf(name).checked = Boolean(settings[name]));
    if (inputOf('search').value !== settings.search)
      inputOf('search').value = settings.search;
    document.body.setAttribute('aria-busy', 'true');
    unfinished++;
    await render(settings);
    document.body.setAttribute('aria-busy', String(--unfinished > 0));
  };
  for (const name of switches)
    byId(name).onchange = () => change({[name]: inputOf(name).checked ? '1' : '', ...name === 'invert' && {zoom: ''}});
  byId('search').oninput = () => change({search: inputOf('search').value}, 'typing');
  byId('theme').onclick = () => change({theme: root.dataset.theme === 'dark' ? 'light' : 'dark'}, 'theme');
  addEventListener('keydown', event => {
    if (event.key === 'Escape')
      document.querySelectorAll('details').forEach(popup => popup.open = false);
    if (event.key !== '/' || event.target === byId('search'))
      return;
    event.preventDefault();
    byId('search').focus();
  });
  addEventListener('hashchange', update);
  prefersDark.onchange = update;
  return update();
}

/**
 * A row of buttons of which one is on.
 * @param {string} id
 * @param {{name: string, title: string, isOn: boolean, changes: Partial<Settings> | null}[]} choices
 */
export function showChoices(id, choices) {
  fill(byId(id), choices.map(({name, title, isOn, changes}) =>
    button({title, 'aria-pressed': String(isOn), ...!changes && {disabled: ''}}, () => change(changes || {}), name)));
}

/**
 * The legend, whose entries hide and show their states.
 * @param {{index: number, name: string, mark: Node | string, amount: string, title: string, weight: number}[]} states
 * @param {string} hide
 * @param {number} count Of all states, also those that have no time just now. 0 where none can be hidden.
 */
export function showStates(states, hide, count) {
  const hidden = numbersIn(hide);
  fill(byId('states'), states.map(({index, name, mark, amount, title, weight}) => {
    const others = allBut(index, count);
    return button({
      'aria-pressed': String(!hidden.includes(index)),
      'data-name': name,
      'data-weight': String(weight),
      title: count ? `${title} Click to hide or show; with Shift to show it alone.` : title,
    }, event => count && change({hide: event.shiftKey ? others === hide ? '' : others : toggled(hide, index)}),
    mark, `${name} `, element('span', {class: 'dim'}, amount));
  }));
}

/**
 * The active filters, each with a button that removes it.
 * @param {[string, Partial<Settings>][]} filters Those without text are left out.
 */
export function showFilters(filters) {
  fill(byId('filters'), filters.filter(([text]) => text).map(([text, undo]) =>
    button({title: `Remove this filter: ${text}`}, () => change(undo), `${text} ✕`)));
}

/**
 * @param {import('./flame_tree.js').Box} zoomed
 * @param {import('./stacks.js').Func[]} functions
 * @returns {[string, Partial<Settings>]}
 */
export function zoomFilter(zoomed, functions) {
  const name = zoomed.parent ? functions[zoomed.func].name : '';
  return [name && `Zoomed to ${name.length > 40 ? `${name.slice(0, 39)}…` : name}`, {zoom: ''}];
}

/** @param {string} text */
export function showExplanation(text) {
  byId('explanation').hidden = !text;
  byId('explanation').textContent = text;
}
