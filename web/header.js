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

/** @param {import('./recording.js').Recording} recording */
export function showHeader({meta, threads}) {
  const losses = [meta.lostNs && formatDuration(meta.lostNs), meta.lostRecords && counted(meta.lostRecords, 'record')]
    .filter(Boolean);
  const when = meta.startUnixMs ? new Date(meta.startUnixMs).toLocaleString() : '';
  const notes = meta.notes.map(visible);
  if (meta.filtered)
    notes.push('This page holds only what the filters on its command line chose.');
  if (meta.datasets.some(({mergedNs}) => mergedNs))
    notes.push('To keep the page small, some short slices were merged. Totals are exact, but narrow ranges are not.');
  showTitle(visible(meta.command) || (threads.length ? threads[0].name : 'An empty recording'));
  byId('facts').replaceChildren(
    element('b', {title: visible(`${when} ${meta.host}`)}, formatDuration(meta.toNs - meta.fromNs)),
    fact(counted(meta.threadCount, 'thread'), ''),
    fact(`${visible(meta.backend)} back end`, 'How it was recorded'),
    meta.weight ? fact(`${formatShare(meta.wholeWeight, meta.weight)} has whole stacks`,
      'Of all the time, idle or not. The rest is under [truncated] or another label.',
      meta.wholeWeight < 0.9 * meta.weight) : '',
    fact(losses.length ? `${losses.join(' and ')} lost` : 'nothing lost', 'To full buffers', losses.length > 0),
    meta.finished ? '' : fact('incomplete', 'The recorder was killed, or the file is cut', true),
    notes.length ? element('details', {class: 'popup'}, element('summary', {}, counted(notes.length, 'note')),
      element('div', {}, ...notes.map(note => element('p', {}, note)))) : '');
}
