// The form that asks for a token.

import { hasToken, setToken } from './api.js';
import { byId, render } from './dom.js';

const form = byId('sign-in');
const input = byId('token');
let asked = false;

export function onTokenChange(restart) {
  const use = (token) => {
    setToken(token);
    input.value = '';
    asked = false;
    restart();
  };
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const token = input.value.trim();
    // fetch refuses other characters in a header, which would look like a lost agent.
    if (/^[ -~]+$/.test(token)) use(token);
    else render(byId('refusal'), 'That is not a token: paste the one line that the file holds.');
  });
  byId('forget').addEventListener('click', () => use(null));
}

export function showSignIn({ access, refusal }) {
  form.hidden = access !== 'none';
  if (access === 'none' && !asked) {
    asked = true;
    const wrong = hasToken() && refusal.status === 401;
    render(byId('refusal'), wrong ? 'The agent does not know that token.' : `The agent says: ${refusal.message}`);
    setToken(null);
    input.focus();
  }
  byId('forget').hidden = !hasToken();
}
