// The report's verdict, in which each claim is a link to its evidence.
import {findDataset} from './datasets.js';
import {byId, element} from './dom.js';
import {binOfSlowest} from './histogram.js';
import {NO_FILTERS, NO_PANEL, allBut, change, numberList} from './settings.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {{at: number, text: string, changes: Partial<import('./settings.js').Settings>}} Link
 */

// What src/analysis/summary/ puts before a finding's text. Without it, "running" could be any sentence's.
const FINDING_LEADS = ['% ', 'was spent ', ' were '];

/**
 * A finding's evidence is its state alone, with its call site marked.
 * @param {Recording} recording
 * @param {string} sentence
 * @returns {Link[]}
 */
function findingLinks({meta, code}, sentence) {
  return meta.findings.map(({text, category, callSite, isOfTasks}) => {
    const lead = FINDING_LEADS.find(each => sentence.includes(each + text));
    return {at: lead ? sentence.indexOf(lead + text) + lead.length : -1, text, changes: {
      data: isOfTasks ? String(findDataset(meta.datasets, {view: 'wall', event: 'tasks'})) : '',
      hide: isOfTasks ? '' : allBut(category, meta.categories.length),
      function: callSite ? String(callSite) : '',
      ...code.functions[callSite].binary && {addresses: '1'},
      ...code.functions[callSite].isKernel && {kernel: '1'},
    }};
  });
}

/**
 * A sentence that names a command, a process or the slowest requests leads to the same thing in the page.
 * @param {Recording} recording
 * @param {string} sentence
 * @returns {Link[]}
 */
function referenceLinks(recording, sentence) {
  const {meta, threads} = recording, [process = '', pid = ''] = /one process, (\d+)/.exec(sentence) || [];
  const [slowest = '', count = '1'] = /The slowest(?: ([\d,]+) each)?(?= spent )/.exec(sentence) || [];
  const bin = slowest ?
    binOfSlowest(recording, group => sentence.startsWith(`${group}: `), Number(count.replace(/,/g, ''))) : -1;
  const blame = findDataset(meta.datasets, {view: 'blame', event: meta.datasets[0].event});
  return [
    {text: '--view blame', changes: {data: String(blame)}},
    {text: 'dwell latency', changes: {tab: 'requests'}},
    {text: bin < 0 ? '' : slowest.replace(' each', ''), changes: {requests: String(bin)}},
    {text: process, changes: {threads: numberList([...threads.keys()].filter(i => String(threads[i].pid) === pid))}},
  ].map(link => ({...link, at: link.text ? sentence.indexOf(link.text) : -1}));
}

/**
 * Text with its percentages in bold.
 * @param {string} text
 */
function withShares(text) {
  return text.split(/(<?[\d.]+%)/).map((part, i) => i % 2 ? element('b', {}, part) : part);
}

/**
 * @param {Recording} recording
 * @param {string} sentence
 */
function linked(recording, sentence) {
  const links = [...findingLinks(recording, sentence), ...referenceLinks(recording, sentence)];
  const paragraph = element('p', {});
  let shown = 0;
  for (const {at, text, changes} of links.sort((a, b) => a.at - b.at)) {
    if (at < shown)
      continue;
    const link =
      element('a', {href: '#', title: 'Show the evidence', class: text.startsWith('--') ? 'option' : ''}, text);
    link.onclick = event => {
      event.preventDefault();
      change({...NO_FILTERS, ...NO_PANEL, data: '', tab: '', sort: '', idle: '', search: '', ...changes});
    };
    paragraph.append(...withShares(sentence.slice(shown, at)), link);
    shown = at + text.length;
  }
  paragraph.append(...withShares(sentence.slice(shown)));
  return paragraph;
}

/** @param {Recording} recording */
export function showVerdict(recording) {
  const {verdict} = recording.meta;
  byId('verdict').replaceChildren(...verdict.map(sentence => linked(recording, sentence)));
  byId('verdict').hidden = !verdict.length;
}
