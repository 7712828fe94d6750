// Calls the agent. The token travels in a header only, and lasts as long as the tab.

const tokenKey = 'podagent-token';
const patience = 15_000;

// Refused is an answer from the agent. Any other error means that none came.
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A browser may forbid storage. The token then lasts until a reload.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = withStorage((storage) => storage.getItem(tokenKey));
let clockOffset = 0;

export const hasToken = () => Boolean(token);

export function setToken(value) {
  token = value;
  withStorage((storage) => (value ? storage.setItem(tokenKey, value) : storage.removeItem(tokenKey)));
}

// now is the time on the agent's clock, which the browser's need not match.
export const now = () => Date.now() + clockOffset;

export async function request(path, signal) {
  const response = await fetch(path, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const offset = Date.parse(response.headers.get('Date')) - Date.now();
  // The header has whole seconds only.
  if (Math.abs(offset - clockOffset) > 3000) clockOffset = offset;
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  // An error in another shape comes from a proxy that cannot reach the agent.
  if (!body?.message) throw new Error(`HTTP ${response.status}`);
  throw new Refused(response.status, body.message);
}

// get returns a whole reply, parsed if it is JSON.
export function get(path, signal) {
  // Chromium drops its requests when an interface appears, as one does with each pod on its own machine.
  return getOnce(path, signal).catch((error) => (error instanceof TypeError ? getOnce(path, signal) : Promise.reject(error)));
}

async function getOnce(path, signal) {
  const response = await request(path, AbortSignal.any([signal, AbortSignal.timeout(patience)]));
  return response.headers.get('Content-Type') === 'application/json' ? response.json() : response.text();
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal.addEventListener('abort', end);
  });
}
