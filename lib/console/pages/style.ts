export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --line: #dde1e7; --edge: #858d9a; --text: #1b2028; --quiet: #5a6372;
  --link: #1d56c4; --danger: #b3261e; --warn: #855000; --warn-soft: #fff8e8; --good: #146c2e;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #13161b; --card: #1c2027; --line: #323843; --edge: #737c8b; --text: #e6e9ee; --quiet: #a2abb9;
    --link: #9dbffa; --danger: #f4a9a3; --warn: #f2c46d; --warn-soft: #282317; --good: #74d694;
  }
}
* { box-sizing: border-box; }
body { background: var(--page); color: var(--text); font: .9375rem/1.5 system-ui, sans-serif; margin: 0; overflow-wrap: anywhere; }
header, main { padding-inline: max(1.5rem, 50vw - 35rem); }
header { align-items: center; background: var(--card); border-bottom: 1px solid var(--line); display: flex; flex-wrap: wrap; gap: .5rem 2rem; padding-block: .625rem; }
header a { color: inherit; font-weight: 600; text-decoration: none; }
header form { display: flex; flex: 1 1 16rem; gap: .5rem; max-width: 32rem; }
header input { background: var(--page); flex: 1; min-width: 0; }
main { padding-block: 1.5rem; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1rem; margin: 0 0 .75rem; }
h3 { font-size: inherit; margin: 0 0 .5rem; }
h1, h2, h3, b { font-weight: 600; }
p { margin: 0 0 .75rem; }
h1 + p, .notes { margin: .25rem 0 1.25rem; }
h2 + p { margin-top: -.5rem; }
a, summary { color: var(--link); }
code { font: .8125rem ui-monospace, monospace; }
small { display: block; }
small, th { font-size: .8125rem; }
.quiet, dt, th, small, ::placeholder, .technical summary { color: var(--quiet); }
:focus-visible { outline: 3px solid var(--link); outline-offset: 2px; }

.card, .notice, .tiles a { background: var(--card); border: 1px solid var(--line); border-radius: .625rem; padding: 1rem 1.25rem; }
.card, .notice, .tiles, main > .warning { margin-bottom: 1rem; }
.card > p:last-child, .notice > p:last-child, .refusal p { margin-bottom: 0; }
.card > .decision:last-child { margin-bottom: -.5rem; }
.notice { border-left: 4px solid var(--link); }
.refusal { border-left-color: var(--danger); }
.warning { background: var(--warn-soft); border-left: 4px solid var(--warn); border-radius: .375rem; padding: .625rem 1rem; }
.message { margin: 2rem auto; max-width: 44rem; }
.columns { display: grid; gap: 0 1rem; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); }
.tiles { display: grid; gap: .75rem; grid-template-columns: repeat(auto-fill, minmax(min(12rem, 45%), 1fr)); }
.tiles a { color: var(--quiet); padding-block: .625rem; text-decoration: none; }
.tiles b { color: var(--text); display: block; font-size: 1.375rem; }
.tiles a:hover, .tiles [aria-current=true] { border-color: var(--link); color: var(--link); }
.badge { background: color-mix(in srgb, currentColor 10%, var(--card)); border-radius: 1rem; display: inline-block; font-size: .8125rem; font-weight: 600; padding: .1rem .65rem; vertical-align: .08em; white-space: nowrap; }
h1 .badge { vertical-align: .25em; }
h1 bdi { margin-right: .25rem; }
:is(h2, h3) .badge { margin-left: .25rem; }
.plain { color: var(--quiet); }
.doubt { color: var(--warn); }
.bad { color: var(--danger); }
.good { color: var(--good); }

dl { align-items: baseline; display: grid; gap: .25rem 1rem; grid-template-columns: 9.5rem minmax(0, 1fr); margin: 0 0 .75rem; }
dl:empty { display: none; }
dd, dd p { margin: 0; }
.refusal dl { margin: .75rem 0 0; }
.summary { font-size: 1rem; gap: .75rem 1.5rem; grid-template-columns: 15rem minmax(0, 1fr); margin: 0; }
.summary dt { font-size: .9375rem; }
.summary dd:last-child { font-weight: 600; }
.part { border: 1px solid var(--line); border-radius: .5rem; margin-bottom: .75rem; padding: .75rem 1rem .25rem; }
.decision { border-top: 1px solid var(--line); }
.part + .decision { border-top: 0; }
.decision summary { padding-block: .5rem; }
.decision > form { margin-bottom: 1rem; }
.timeline { list-style: none; margin: 0 0 0 .25rem; padding: 0; }
.timeline li { border-left: 1px solid var(--line); padding: 0 0 .75rem 1.1rem; position: relative; }
.timeline li:last-child { border-color: transparent; padding-bottom: 0; }
.timeline li::before { background: var(--edge); border-radius: 50%; content: ""; height: 9px; left: -5px; position: absolute; top: .45rem; width: 9px; }
.reason { font-style: italic; }

label, legend { display: block; font-size: .875rem; margin-bottom: .75rem; padding: 0; }
fieldset { border: 0; margin: 0; padding: 0; }
input, button { background: var(--card); border: 1px solid var(--edge); border-radius: .375rem; color: inherit; font: inherit; padding: .4rem .75rem; }
input[type=text], input[type=search] { font-size: 1rem; padding-block: .35rem; }
input[type=text] { display: block; margin-top: .25rem; width: 100%; }
button { font-weight: 500; }
button, summary { cursor: pointer; }
button:hover { filter: brightness(.94); }
.primary { background: var(--link); border-color: var(--link); color: var(--card); }
.danger { border-color: var(--danger); color: var(--danger); }
.choice { align-items: center; display: flex; gap: .5rem; }
.choice input { flex: none; height: 1.1rem; margin: 0; width: 1.1rem; }
.buttons { align-items: center; display: flex; flex-wrap: wrap; gap: .5rem .75rem; margin-bottom: .75rem; }
td .buttons { margin: 0; }
td details p { margin-top: .5rem; max-width: 32rem; }
mark { background: var(--warn-soft); color: inherit; font-weight: 600; }

table { border-collapse: collapse; width: 100%; }
th { font-weight: 500; padding: 0 1rem .5rem 0; text-align: left; white-space: nowrap; }
td { border-top: 1px solid var(--line); padding: .5rem 1rem .5rem 0; }
td a { font-weight: 500; }
td time { white-space: nowrap; }

@media (max-width: 48rem) {
  header, main, .part { padding-inline: .75rem; }
  .card, .notice, .tiles a { padding-inline: 1rem; }
  .columns { grid-template-columns: minmax(0, 1fr); }
  dl { display: block; }
  dd + dt { margin-top: .5rem; }
  button { min-height: 2.75rem; }
  thead, td small:has(time) { display: none; }
  tr { display: block; padding: .75rem 0; }
  tr + tr { border-top: 1px solid var(--line); }
  td { border: 0; display: block; padding: .125rem 0; }
  td:not(:first-child, :has(form, .badge))::before { color: var(--quiet); content: attr(data-label) ": "; }
}
`;
