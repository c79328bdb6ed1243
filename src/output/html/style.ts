import {Markup} from './markup.ts';

export const STYLE = new Markup(`
:root { color-scheme: light dark; --lane: 5.5rem; --paper: #fff; --card: #f6f8fa; --ink: #1f2328; --dim: #59636e;
  --rule: #d1d9e0; --fault: #cf222e; --nat: #8a5a00; --changed: #fff1b8; --good: #1a7f37; --out: #0969da;
  --tunnel: #8250df; }
@media (prefers-color-scheme: dark) { :root { --paper: #0d1117; --card: #161b22; --ink: #e6edf3; --dim: #9198a1;
  --rule: #3d444d; --fault: #ff7b72; --nat: #e3b341; --changed: #4b3a08; --good: #56d364; --out: #79c0ff;
  --tunnel: #d2a8ff; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0 auto; padding: 1.5rem; max-width: 96rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0; }
p { margin: .25rem 0; }
a { color: var(--out); }
code, pre, .ladder, .walk { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; }
pre { margin: .25rem 0; padding: .4rem .6rem; background: var(--card); border-radius: 4px; white-space: pre-wrap; }
mark { background: var(--changed); color: inherit; border-radius: 2px; }
summary { cursor: pointer; }
table { border-collapse: collapse; }
th { text-align: left; }
.list th, .list td { padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid var(--rule); vertical-align: baseline;
  overflow-wrap: normal; }
.dim, .place, .miss, .hook { color: var(--dim); }
.good { color: var(--good); }
.fault, .drop, .lost { color: var(--fault); }
.nat, .undo, .note, .left { color: var(--nat); }
.tunnel { color: var(--tunnel); }
.interface { color: var(--out); }
.finding { margin: .6rem 0; padding: .2rem 0 .2rem .8rem; border-left: 4px solid; }
.finding > :not(h3) { color: var(--ink); }
.story { margin: 1.25rem 0; padding: 1rem; border: 1px solid var(--rule); border-radius: 8px; }
.scroll { overflow-x: auto; }
.ladder { margin: .75rem 0; width: 100%; }
.ladder td, .ladder th { padding: 0; vertical-align: top; }
.ladder thead th { text-align: center; font-weight: normal; font-size: 11px; }
.ladder thead .node { font-size: 13px; font-weight: bold; background: var(--card); border: solid var(--paper);
  border-width: 0 3px; }
.ladder .lane { width: var(--lane); min-width: var(--lane); }
.ladder .time { width: 1%; padding-right: .5rem; text-align: right; white-space: nowrap; color: var(--dim); }
.ladder .what { min-width: 26rem; padding-left: .75rem; }
.ladder .title .what { padding-top: .6rem; }
.ladder .place { float: right; margin-left: 1rem; }
.ladder .reason { clear: right; padding-left: 2ch; color: var(--dim); }
.lanes { position: relative; }
.lanes, .unfold > summary::before { background: linear-gradient(90deg, transparent calc(50% - 1px), var(--rule) 0 50%,
  transparent 0) 0 0 / var(--lane); }
.lanes i { position: absolute; top: 9px; left: calc((var(--at) + .5) * var(--lane)); font-style: normal; }
.request { --way: var(--out); }
.reply { --way: var(--good); }
.dot { width: 8px; height: 8px; margin: -4px; border-radius: 50%; background: var(--way); }
.arrow { width: calc(var(--span) * var(--lane) - 10px); margin: -1px 5px; border-top: 2px solid var(--way); }
.arrow.wrapped { --way: var(--tunnel); margin-top: -3px; border-top: 6px double var(--way); }
.arrow::after { content: ''; position: absolute; top: -6px; border: 5px solid transparent; }
.arrow.wrapped::after { top: -8px; }
.right::after { right: -7px; border-left: 9px solid var(--way); }
.left::after { left: -7px; border-right: 9px solid var(--way); }
.sign { transform: translate(-50%, -50%); font-size: 18px; line-height: 1; }
.sign.drop, .sign.lost, .sign.left { font-weight: bold; background: var(--paper); }
.unfold > summary { position: relative; padding-left: calc(var(--lanes) * var(--lane) + .75rem); color: var(--out); }
.unfold > summary::before { content: ''; position: absolute; inset: 0; width: calc(var(--lanes) * var(--lane)); }
.walk { margin: .25rem 0 .5rem; padding: .4rem .6rem; border: 1px solid var(--rule); border-radius: 4px; }
.walk .step { display: grid; grid-template-columns: 20ch 1fr; }
.walk .step > div { padding-left: calc(var(--depth) * 2ch); }
.walk pre { clear: right; color: var(--dim); margin: 0 0 .25rem; padding: 0 .4rem; }
`);
