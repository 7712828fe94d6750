// What a pod's status comes to, and the list of pods.

import { html } from './dom.js';
import { age, bytes, cores, qualified } from './format.js';
import { badge, muted, note, section, table } from './parts.js';

const underWay = new Set(['Starting', 'ContainerCreating', 'PodInitializing', 'Updating', 'Terminating', 'Pulling', 'WaitingForRemoval', 'Pending']);
const tones = ['bad', 'busy', 'good', 'idle'];

export const toneOf = (reason) => (underWay.has(reason) ? 'busy' : 'bad');

export const statusesOf = ({ status }) => [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];

export function stateOf({ status }) {
  if (status.phase === 'Succeeded') return { tone: 'idle', word: 'Completed' };
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  if (!status.reason && ready?.status === 'True') return { tone: 'good', word: 'Ready' };
  const word = status.reason || ready?.reason || status.phase || 'Pending';
  return { tone: toneOf(word), word, message: status.message || ready?.message };
}

export const podAddress = (name) => `#pod/${name}`;

export function podLink({ namespace, name }) {
  return html('a', { href: podAddress(qualified({ namespace, name })) }, muted(`${namespace}/`), name);
}

const columns = [
  { title: 'Pod', kind: 'name' }, { title: 'State', kind: 'state' },
  ...['Ready', 'Restarts', 'CPU', 'Memory', 'Age'].map((title) => ({ title, kind: 'figure' })),
];

export function podList({ pods, usage }) {
  if (pods.length === 0) return section('pods', 'Pods', emptyState());
  const rank = (pod) => tones.indexOf(stateOf(pod).tone);
  const ready = pods.filter((pod) => stateOf(pod).tone === 'good').length;
  const done = pods.filter((pod) => stateOf(pod).tone === 'idle').length;
  return section('pods', ['Pods ', muted(`${ready} of ${pods.length - done} ready`, done > 0 && `, ${done} completed`)],
    table(columns, pods.toSorted((a, b) => rank(a) - rank(b)).map((pod) => row(pod, usage.of(pod).at(-1)))));
}

function row(pod, sample) {
  const { tone, word } = stateOf(pod);
  const ready = (pod.status.containerStatuses ?? []).filter((status) => status.ready).length;
  return {
    key: qualified(pod.metadata),
    cells: [
      podLink(pod.metadata),
      badge(tone, word),
      `${ready}/${pod.spec.containers.length}`,
      statusesOf(pod).reduce((sum, status) => sum + status.restartCount, 0),
      sample?.cores !== undefined && cores(sample.cores),
      sample?.bytes !== undefined && bytes(sample.bytes),
      age(pod.metadata.creationTimestamp),
    ],
  };
}

function emptyState() {
  return note('No pods yet. Save a manifest in the directory that ', html('code', {}, '-config'), ' names, or post one on the agent’s machine:',
    html('code', { class: 'command' }, `curl --data-binary @pod.yaml localhost:${location.port || 10250}/manifests`));
}
