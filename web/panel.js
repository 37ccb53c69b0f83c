// The panel of details at the side, which gives the focus back when it closes.
import {button, byId, fill} from './dom.js';
import {NO_PANEL, change} from './settings.js';

/** @type {() => Element | undefined} Finds what last had the focus outside the panel. */
let findOpener = () => undefined;

// A list's buttons are made anew at each change, so one is remembered by its position.
function rememberOpener() {
  const opener = document.activeElement, holder = opener?.parentElement?.closest('[id]');
  const position = [...holder?.querySelectorAll('button') || []].findIndex(each => each === opener);
  findOpener = () => opener?.isConnected ? opener : holder?.querySelectorAll('button')[position];
}

/** @param {(Node | string)[]} content Empty content closes the panel. */
export function showPanel(content) {
  const panel = byId('panel'), hasFocus = panel.contains(document.activeElement);
  if (!hasFocus)
    rememberOpener();
  panel.hidden = !content.length;
  fill(panel, [button({class: 'close', 'aria-label': 'Close'}, () => change(NO_PANEL), '✕'), ...content]);
  if (!hasFocus || content.length)
    return;
  const candidates = [findOpener(), byId('flame'), byId('list').querySelector('button')];
  const next = candidates.find(each => each && each !== document.body && each.getClientRects().length);
  if (next instanceof HTMLElement)
    next.focus({preventScroll: true});
}

// It comes before the flame graph's own use of the key. The timeline's closes the panel too.
addEventListener('keydown', event => {
  if (event.key !== 'Escape' || byId('panel').hidden || event.target === byId('rows') ||
      document.querySelector('details[open]'))
    return;
  event.preventDefault();
  event.stopPropagation();
  change(NO_PANEL);
}, true);
