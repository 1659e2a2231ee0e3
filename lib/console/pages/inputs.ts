import { MAX_REASON, type Fields } from '../decision-forms.js';
import { html, type Html } from './html.js';

/** Enter in a field presses the first button, and no decision should be made by default. */
export const NO_DEFAULT = html`<button disabled hidden></button>`;

/** `typed` has the fields of a form that was refused. */
export function textInput(name: string, label: string, maxLength: number, typed?: Fields): Html {
  return html`<label
    >${label}
    <input
      type="text"
      name="${name}"
      value="${typed?.(name)}"
      maxlength="${maxLength}"
      autocomplete="off"
      ${name === 'reason' && 'required'}
    />
  </label>`;
}

export function reasonInput(typed?: Fields): Html {
  return textInput('reason', 'Reason', MAX_REASON, typed);
}

export function checkbox(name: string, label: string, typed?: Fields): Html {
  return choice(
    html`type="checkbox" name="${name}" value="yes" ${typed?.(name) && 'checked'}`,
    label,
  );
}

/** It must be ticked anew each time. */
export function confirmation(label: string): Html {
  return choice(html`type="checkbox" name="confirmed" value="yes" required`, label);
}

export function radio(name: string, value: string, label: string, typed?: Fields): Html {
  const checked = typed?.(name) === value && 'checked';
  return choice(html`type="radio" name="${name}" value="${value}" required ${checked}`, label);
}

function choice(attributes: Html, label: string): Html {
  return html`<label class="choice"><input ${attributes} /> ${label}</label>`;
}
