// Starts the page of a recording or of a comparison, whichever the data holds.
import {startDiffPage} from './diff_page.js';
import {byId} from './dom.js';
import {readMeta} from './parts.js';
import {startRecordingPage} from './recording_page.js';

readMeta().then(meta => meta.kind === 'diff' ? startDiffPage(meta) : startRecordingPage(meta)).catch(error => {
  byId('title').textContent = `This page could not be shown (${error}). It may be cut short, or the browser too old.`;
  throw error;
});
