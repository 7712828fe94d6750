// Everything that a person should look at, in one list.

import { html } from './dom.js';
import { qualified } from './format.js';
import { badge, detail, muted, section } from './parts.js';
import { podLink, stateOf } from './pods.js';
import { serviceProblem, workloadTone } from './workloads.js';

const consequences = {
  stale: 'The last good version of this manifest goes on.',
  failed: 'Nothing in this manifest runs.',
};

// troubles returns {key, tone, word, subject, message} for each, the worst first.
export function troubles(feeds) {
  const all = [
    feeds.unhealthy && { key: 'health', tone: 'bad', word: 'Unhealthy', subject: 'The agent', message: feeds.unhealthy },
    feeds.manifests.map(ofManifest),
    feeds.pods.map((pod) => ({ key: qualified(pod.metadata), subject: podLink(pod.metadata), ...stateOf(pod) })),
    feeds.workloads.filter((workload) => workloadTone(workload) === 'bad').map((workload) =>
      ofObject(workload.kind, workload, { tone: 'bad', word: workload.reason || workload.phase, message: workload.message })),
    feeds.services.map((service) => ofObject('Service', service, serviceProblem(service))),
    [...feeds.failures].map(([path, message]) => ({ key: `/${path}`, tone: 'busy', word: 'Not current', subject: `/${path.split('?')[0]}`, message })),
  ].flat(Infinity);
  return ['bad', 'busy'].flatMap((tone) => all.filter((trouble) => trouble?.tone === tone));
}

function ofObject(kind, object, problem) {
  const name = `${kind} ${qualified(object)}`;
  return { key: name, subject: name, ...problem };
}

function ofManifest({ origin, state, errors, warnings }) {
  const entry = (tone, word, after) => (problem, i) => ({
    key: `${word} ${origin} ${i}`,
    tone,
    word,
    subject: html('code', {}, problem.origin || origin, problem.line && `:${problem.line}`),
    message: [problem.field && `${problem.field}: `, problem.message, after && html('div', { class: 'muted' }, after)],
  });
  return [
    errors.map((error, i) => entry('bad', 'Manifest error', i === errors.length - 1 && consequences[state])(error, i)),
    warnings.map(entry('busy', 'Manifest warning')),
    state === 'pending' && errors.length === 0 && entry('busy', 'Manifest pending')({ message: 'It has not been read yet.' }, 0),
  ];
}

export function troubleList(list) {
  return list.length > 0 && section('trouble', ['Needs attention ', muted(list.length)],
    html('ul', { class: 'card flush troubles' }, list.map(({ key, tone, word, subject, message }) =>
      html('li', { 'data-key': key, class: tone }, html('span', { class: 'subject' }, subject), badge(tone, word), detail(message)))));
}
