/**
 * Shows times in the reader's zone, keeps what was typed for as long as the tab is open, and
 * refreshes a page whose work is under way. Every page works without it.
 */
export const SCRIPT = `
const DRAFT = 'idempotency-draft ';
const SUBMITTED = 'idempotency-submitted';
const format = new Intl.DateTimeFormat(undefined, {
  year: 'numeric', month: 'short', day: 'numeric',
  hour: '2-digit', minute: '2-digit', second: '2-digit', timeZoneName: 'short',
});
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const fieldsOf = (form) => all('input[type=text], input[type=radio]', form);
let isLeaving = false;

function saveDraft(form) {
  const typed = fieldsOf(form).filter((input) => input.type === 'text' ? input.value : input.checked);
  const key = DRAFT + form.dataset.draft;
  if (typed.length === 0) return sessionStorage.removeItem(key);
  sessionStorage.setItem(key, JSON.stringify(typed.map(({ name, value }) => [name, value])));
}

function restoreDraft(form, draft) {
  for (const input of fieldsOf(form)) {
    const value = draft.get(input.name);
    if (input.type === 'radio') input.checked = input.value === value;
    else input.value = value ?? '';
  }
  form.closest('details').open = true;
}

// A colleague's decision can take a form away, and then its text is shown instead.
function showStranded(key, draft) {
  const box = document.querySelector('#stranded');
  const text = [draft.get('reason'), draft.get('reference')].filter(Boolean).join(' · ');
  if (!box || !text || !box.dataset.ids.split(' ').includes(key.split(' ')[1])) return;
  box.hidden = false;
  box.append(Object.assign(document.createElement('p'), { className: 'reason', textContent: text }));
}

function prepare() {
  for (const time of all('time')) time.textContent = format.format(new Date(time.dateTime));
  for (const key of Object.keys(sessionStorage).filter((it) => it.startsWith(DRAFT))) {
    const draft = new Map(JSON.parse(sessionStorage.getItem(key)));
    const form = all('form[data-draft]').find((it) => DRAFT + it.dataset.draft === key);
    if (form) restoreDraft(form, draft);
    else if (!document.querySelector('.refusal dd')) showStranded(key, draft);
  }
}

async function refresh(pause) {
  if (!document.querySelector('[data-under-way]')) return;
  await new Promise((resolve) => setTimeout(resolve, pause));
  const isBusy = () => isLeaving || document.hidden || document.activeElement.closest('main form');
  const response = isBusy() ? undefined : await fetch(location.href).catch(() => undefined);
  const text = response?.ok ? await response.text().catch(() => '') : '';
  // Parsed in a template, so that nothing in it is run or checked against the page's policy.
  const template = Object.assign(document.createElement('template'), {
    innerHTML: text.slice(text.indexOf('<main')),
  });
  const [shown, next] = [document, template.content].map((it) => it.querySelector('main'));
  if (next && next.dataset.state !== shown.dataset.state && !isBusy()) {
    next.querySelector('#feedback')?.replaceWith(shown.querySelector('#feedback'));
    shown.replaceWith(next);
    prepare();
  }
  return refresh(Math.min(pause * 1.5, 20000));
}

addEventListener('input', ({ target }) => target.form?.dataset.draft && saveDraft(target.form));
addEventListener('submit', ({ target }) => {
  isLeaving = true;
  sessionStorage.setItem(SUBMITTED, target.dataset.draft ?? '');
});
addEventListener('pageshow', () => (isLeaving = false));
refresh(1000);
if (document.querySelector('[role=status]'))
  sessionStorage.removeItem(DRAFT + sessionStorage.getItem(SUBMITTED));
prepare();
sessionStorage.removeItem(SUBMITTED);
`;
