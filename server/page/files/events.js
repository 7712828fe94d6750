// The newest events.

import { ago, qualified } from './format.js';
import { badge, muted, note, section, table } from './parts.js';
import { podLink } from './pods.js';

const shown = 30;
const columns = [{ title: 'About', kind: 'name' }, { title: 'Reason', kind: 'state' }, { title: 'Message', kind: 'text' }, { title: 'Last seen', kind: 'figure' }];

// events has the oldest first. Only those of pods get a link.
export function eventList(key, events, pods) {
  if (events.length === 0) return section(key, 'Events', note('None since the agent started.'));
  const present = new Set(pods.map((pod) => qualified(pod.metadata)));
  const subject = (about) => (about.kind === 'Pod' && present.has(qualified(about)) ? podLink(about) : [muted(`${about.kind} `), qualified(about)]);
  return section(key, ['Events ', events.length > shown && muted(`the last ${shown} of ${events.length}`)],
    table(columns, events.slice(-shown).reverse().map((event) => ({
      key: qualified(event.metadata),
      cells: [
        subject(event.involvedObject),
        badge(event.type === 'Warning' ? 'busy' : 'idle', event.reason),
        [event.message, event.count > 1 && muted(` ×${event.count}`)],
        ago(event.lastTimestamp),
      ],
    }))));
}
