// Numbers and times in words.

import { now } from './api.js';

const rounded = (value) => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

export const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;

export function cores(value) {
  if (value >= 1) return `${rounded(value)} ${rounded(value) === '1' ? 'core' : 'cores'}`;
  return `${Number((value * 1000).toFixed(value < 0.01 ? 1 : 0))} mCPU`;
}

export function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${rounded(value / 1024 ** power)} ${units[power]}`;
}

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} d`;
}

export const age = (time) => (time ? duration(now() - new Date(time)) : '');

export const ago = (time) => (time ? `${age(time)} ago` : '');

export const qualified = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
