// The top of the page: what was recorded, and how far it can be trusted.
import {byId, element} from './dom.js';
import {counted, formatDuration, formatShare, visible} from './format.js';

/** @param {string} title */
export function showTitle(title) {
  document.title = `${title} – dwell`;
  byId('title').textContent = byId('title').title = title;
}

/**
 * @param {string} text
 * @param {string} title
 * @param {boolean} isWarning
 */
export function fact(text, title, isWarning = false) {
  return element('span', {title, class: isWarning ? 'warning' : 'dim'}, text);
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./recording.js').Dataset} data
 */
export function showHeader({meta, threads}, data) {
  const lostCategory = meta.categories.findIndex(({state}) => state === 'lost');
  let lostNs = 0;
  for (let i = 0; (i = data.category.indexOf(lostCategory, i)) >= 0; i++)
    lostNs += data.weight[i];
  const losses = [lostNs && formatDuration(lostNs), meta.lostRecords && counted(meta.lostRecords, 'record')]
    .filter(Boolean);
  const when = meta.startUnixMs ? new Date(meta.startUnixMs).toLocaleString() : '';
  const notes = meta.notes.map(visible);
  if (meta.filtered)
    notes.push('This page holds only what the filters on its command line chose.');
  if (meta.datasets.some(({mergedNs}) => mergedNs))
    notes.push('To keep the page small, some short slices were merged. Totals are exact, but narrow ranges are not.');
  showTitle(visible(meta.command) || (threads.length ? threads[0].name : 'An empty recording'));
  byId('verdict').textContent = meta.verdict;
  byId('verdict').hidden = !meta.verdict;
  byId('facts').replaceChildren(
    element('b', {title: visible(`${when} ${meta.host}`)}, formatDuration(meta.toNs - meta.fromNs)),
    fact(counted(threads.length, 'thread'), ''),
    fact(`${visible(meta.backend)} back end`, 'How it was recorded'),
    meta.stacks ? fact(`${formatShare(meta.completeStacks, meta.stacks)} whole stacks`,
      'Stacks that reach their root. The others are under [truncated].', meta.completeStacks < 0.9 * meta.stacks) : '',
    fact(losses.length ? `${losses.join(' and ')} lost` : 'nothing lost', 'To full buffers', losses.length > 0),
    meta.finished ? '' : fact('incomplete', 'The recorder was killed, or the file is cut', true),
    notes.length ? element('details', {class: 'popup'}, element('summary', {}, counted(notes.length, 'note')),
      element('div', {}, ...notes.map(note => element('p', {}, note)))) : '');
}
