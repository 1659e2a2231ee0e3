type Insert = Html | string | number | false | null | undefined | readonly Insert[];

/** Invisible characters that would make one id read as another, or reverse the text after it. */
const REORDERING = /[\u202A-\u202E\u2066-\u2069]/g;

/** Markup that is safe to send, since only `html` makes it. */
export class Html {
  constructor(readonly text: string) {}
}

/** Escapes everything that is interpolated, unless it is markup already. Attributes must be quoted. */
export function html(strings: readonly string[], ...inserts: Insert[]): Html {
  return new Html(strings.reduce((text, next, index) => text + render(inserts[index - 1]) + next));
}

function render(insert: Insert): string {
  if (insert instanceof Html) return insert.text;
  if (insert === false || insert === null || insert === undefined) return '';
  if (typeof insert === 'object') return insert.map(render).join('');
  return String(insert)
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(REORDERING, '\uFFFD');
}

/** The page's script turns it into the reader's zone. */
export function time(date: Date): Html {
  const iso = date.toISOString();
  return html`<time datetime="${iso}">${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC</time>`;
}

/** How long ago, in the largest unit that has passed. */
export function age(milliseconds: number): string {
  const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000 };
  const [unit, size] = Object.entries(units).find(([, each]) => milliseconds >= each) ?? [];
  if (!size) return 'Just now';
  const count = Math.floor(milliseconds / size);
  return `${count} ${unit}${count === 1 ? '' : 's'} ago`;
}

export type Tone = 'good' | 'doubt' | 'bad' | 'plain';

export function badge(text: string, tone: Tone): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** Leaves out the terms that have no value. */
export function facts(terms: Record<string, Insert>, className = ''): Html {
  const rows = Object.entries(terms).map(
    ([term, value]) =>
      render(value) !== '' &&
      html`<dt>${term}</dt>
        <dd>${value}</dd>`,
  );
  return html`<dl class="${className}">${rows}</dl>`;
}

export function hidden(fields: Record<string, string | number | undefined>): Html[] {
  return Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : html`<input type="hidden" name="${name}" value="${value}" />`,
  );
}

/** See `readForm` for the encoding. The page's script keeps what is typed under the name `draft`. */
export function postForm(url: string, content: Html, draft = ''): Html {
  return html`<form method="post" action="${url}" enctype="text/plain" data-draft="${draft}">
    ${content}
  </form>`;
}

/** A row's keys are the headings. Each cell has its own too, for a screen too narrow for columns. */
export function table(rows: Record<string, Insert>[]): Html {
  const headings = Object.keys(rows[0] ?? {}).map((name) => html`<th scope="col">${name}</th>`);
  const cell = ([name, value]: [string, Insert]): Html =>
    html`<td data-label="${name}">${value}</td>`;
  return html`<table>
    <thead>
      <tr>
        ${headings}
      </tr>
    </thead>
    <tbody>
      ${rows.map(
        (row) =>
          html`<tr>
            ${Object.entries(row).map(cell)}
          </tr>`,
      )}
    </tbody>
  </table>`;
}
