// A recording's controls: the tabs, the views, the events, the boxes that unfold things, and the active filters.
import {findDataset} from './datasets.js';
import {byId} from './dom.js';
import {counted, formatMoment, visible} from './format.js';
import {formatEdge} from './histogram.js';
import {threadTitle} from './recording.js';
import {NO_PANEL, change, indexIn, numbersIn, rangeIn} from './settings.js';
import {showChoices} from './toolbar.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {import('./settings.js').Settings} Settings
 */

const VIEWS = [
  {view: 'wall', event: 'wall-time', name: 'Wall time', root: 'All threads',
    title: "Each thread's own time, running or waiting."},
  {view: 'blame', event: 'wall-time', name: 'Blame', root: 'All blocked time',
    title: 'Blocked time, charged to the stack that kept the thread waiting.'},
  {view: 'critical-path', event: 'wall-time', name: 'Critical path', root: 'The critical path',
    title: "One thread's time, with each wait replaced by what it waited for."},
  {view: 'wall', event: 'tasks', name: 'Tasks', root: 'All tasks', isOptional: true,
    title: 'The time of parked goroutines and asyncio tasks, which is no part of the threads\'.'},
];

/** @param {Dataset} data Other events are shown as wall time is. */
export function viewOf(data) {
  return VIEWS.find(({view, event}) => view === data.view && event === data.event) || VIEWS[0];
}

/**
 * The tabs that have something to show. The first is the flame graph.
 * @param {Recording} recording
 */
export function tabsOf({awaited, calls, requests, threads}) {
  return [
    {tab: '', name: 'Flame graph', isUseful: true},
    {tab: 'functions', name: 'Functions', isUseful: true},
    {tab: 'awaited', name: 'Waited for', isUseful: awaited.length > 1},
    {tab: 'calls', name: 'Slow calls', isUseful: calls.length > 0},
    {tab: 'requests', name: 'Requests', isUseful: requests.length > 0},
    {tab: 'processes', name: 'Processes', isUseful: threads.some(({pid}) => pid !== threads[0].pid)},
  ].filter(({isUseful}) => isUseful);
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 */
function showViews({meta: {datasets}}, data) {
  const choose = (/** @type {number} */ index) => ({...NO_PANEL, data: index ? String(index) : '', zoom: ''});
  showChoices('views', VIEWS.flatMap(view => {
    const index = findDataset(datasets, view), isOn = view.view === data.view && view.event === data.event;
    const lack = index < 0 ? " Not in this recording: it needs the scheduler's events, as with --backend bpf." : '';
    return lack && view.isOptional ? [] :
      [{name: view.name, isOn, changes: lack ? null : choose(index), title: view.title + lack}];
  }));
  const select = /** @type {HTMLSelectElement} */ (byId('event'));
  select.replaceChildren(...datasets.flatMap(({view, event, bin}, i) =>
    view === 'wall' && bin < 0 ? [new Option(visible(event), String(i), false, event === data.event)] : []));
  select.hidden = datasets.every(about => VIEWS.some(({event}) => event === about.event));
  select.onchange = () => change(choose(Number(select.value)));
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {string} shownTab
 * @param {number} idle The weight of the idle waits.
 */
export function showPickers(recording, data, shownTab, idle) {
  showChoices('tabs', tabsOf(recording).map(({name, tab}) =>
    ({name, title: '', isOn: tab === shownTab, changes: {tab, sort: ''}})));
  showViews(recording, data);
  byId('idle-label').hidden = !data.hasIdle;
  byId('idle-text').textContent = `Idle waits (${data.format(idle)})`;
  byId('addresses-label').hidden = !recording.code.functions.some(func => func.binary);
  byId('native-label').hidden = !recording.code.nodeFolded.some(Boolean);
}

/**
 * Each filter's text, which is empty if it is not set, and what removes it.
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {Settings} settings
 * @returns {[string, Partial<Settings>][]}
 */
export function activeFilters(recording, data, settings) {
  const {meta: {bins, categories}, threads, awaited} = recording;
  const range = rangeIn(settings.range), picked = numbersIn(settings.threads).filter(i => threads[i]);
  const moments = range ? [range.from, range.to].map(ns => formatMoment(ns, (range.to - range.from) / 100)) : [];
  const titles = picked.length > 1 ? [counted(picked.length, 'thread')] : picked.map(i => threadTitle(recording, i));
  const shown = categories.filter((_, i) => !numbersIn(settings.hide).includes(i));
  return [
    [moments.join(' to '), {range: ''}],
    [titles.join(), {threads: ''}],
    [data.bin < 0 ? '' : `Requests of ${formatEdge(bins[data.bin].fromNs)} or more`, {...NO_PANEL, requests: ''}],
    [awaited[indexIn(settings.awaited, awaited.length)]?.text || '', {awaited: ''}],
    [data.isWallTime && shown.length === 1 ? `Only ${shown[0].name}` : '', {hide: ''}],
  ];
}
