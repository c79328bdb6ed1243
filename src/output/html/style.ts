import {Markup} from './markup.ts';

const BASE = `
:root { color-scheme: light; --paper: #fff; --card: #f6f8fa; --ink: #1f2328; --dim: #59636e; --rule: #d1d9e0;
  --fault: #cf222e; --nat: #8a5a00; --changed: #fff1b8; --good: #1a7f37; --out: #0969da; --tunnel: #8250df;
  --mono: 12.5px/20px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; }
@media screen and (prefers-color-scheme: dark) { :root { color-scheme: dark; --paper: #0d1117; --card: #161b22;
  --ink: #e6edf3; --dim: #9198a1; --rule: #3d444d; --fault: #ff7b72; --nat: #e3b341; --changed: #3d3008;
  --good: #56d364; --out: #79c0ff; --tunnel: #d2a8ff; } }
* { box-sizing: border-box; min-width: 0; print-color-adjust: exact; }
body { margin: 0 auto; padding: 1.5rem; max-width: 84rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
h3, h4 { font-size: 1rem; margin: 0; }
p { margin: .25rem 0; }
a { color: var(--out); text-underline-offset: 2px; }
code, pre, .ladder, .lines, .rows, .place { font: var(--mono); }
pre, .lines { margin: .25rem 0; padding: .3rem 0; background: var(--card); border-radius: 4px; white-space: break-spaces; }
pre { padding-inline: .6rem; }
mark { background: var(--changed); color: inherit; border-radius: 2px; }
summary { cursor: pointer; }
[id] { scroll-margin: 3rem; }
table { border-collapse: collapse; margin: .25rem 0; }
th, td { padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid var(--rule); vertical-align: baseline; text-align: left; }
th { color: var(--dim); font-weight: normal; }
.dim, .place, .miss, .hook { color: var(--dim); }
.good { color: var(--good); }
.fault, .drop, .lost { color: var(--fault); }
.nat, .undo, .note, .left { color: var(--nat); }
.tunnel, .cipher { color: var(--tunnel); }
.interface, a.place { color: var(--out); }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: .15rem .9rem; margin: .4rem 0; }
.facts dt { color: var(--dim); }
.facts dd { margin: 0; }
.legend { margin-top: .75rem; font-size: .9em; }
.legend span { display: inline-block; margin-right: 1rem; }
`;

const FIRST_SCREEN = `
.scope span { display: inline-block; color: var(--dim); white-space: pre-wrap; }
h1::first-letter, .selection::first-letter { text-transform: uppercase; }
h2 small { font-size: .8em; font-weight: normal; }
.selection { margin: .6rem 0; padding: .4rem .75rem; background: var(--changed); border-radius: 4px; font-weight: bold; }
.caveats { margin: .6rem 0; padding: .05rem .75rem; background: var(--card); border-radius: 4px; font-size: .9em; }
.caveats dt { color: var(--nat); }
.more > summary { margin: .25rem 0; color: var(--out); }
.causes { display: grid; grid-template-columns: max-content repeat(4, auto); column-gap: 1rem; margin: 1rem 0 .6rem; padding: 0;
  border-top: 1px solid var(--rule); }
.causes li { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; align-items: baseline; padding: .5rem 0;
  border-bottom: 1px solid var(--rule); break-inside: avoid; }
.causes p { grid-column: 2 / -1; margin: .15rem 0 0; contain: inline-size; }
.causes .line { text-align: right; }
.rank { color: var(--dim); text-align: right; }
.when { display: inline-block; }
@media screen and (max-width: 56rem) {
  .causes { grid-template-columns: max-content 1fr; column-gap: .6rem; }
  .causes li > :not(.rank) { grid-column: 2; text-align: left; }
}
.chart { margin: 0; }
.chart p { margin: .4rem 0 .15rem; font-size: .9em; }
.plot, .axis { display: block; width: calc(100% - 3.5rem); margin-left: 3.5rem; }
.plot { border-bottom: 1px solid var(--dim); }
.chart svg { overflow: visible; }
.plot:has(text) { margin-top: .6rem; }
.chart text { fill: var(--dim); font-size: 11px; text-anchor: middle; }
.axis line { stroke: var(--dim); }
.plot text { text-anchor: end; dominant-baseline: middle; }
.plot .column { fill: transparent; }
.plot svg:hover .column { fill: var(--changed); }
.plot .connections { fill: var(--dim); opacity: .55; }
.plot .faults { fill: var(--fault); }
.plot .grid { stroke: var(--rule); }
.plot .range { stroke: var(--out); stroke-width: 2; opacity: .45; }
.plot circle { fill: var(--out); }
.backends { width: min(100%, 52rem); margin-bottom: .75rem; }
.backends th b { color: var(--ink); }
.backends :is(th, td):first-child { width: 45%; }
.backends :is(th, td) + *, .index :is(th, td):nth-child(3) { text-align: right; overflow-wrap: normal; }
.backends :is(th, td):last-child { padding-right: 0; }
.backends td + td { white-space: nowrap; }
.backends mark { padding: 0 .2rem; color: var(--fault); font-weight: bold; }
.index td:nth-child(2) { color: var(--dim); white-space: nowrap; }
.captures td:first-child { min-width: 8ch; }
`;

const STORIES = `
.story { margin: 1.25rem 0; padding: 1rem; border: 1px solid var(--rule); border-radius: 8px; }
.story:has(> :target) { border-color: var(--out); box-shadow: 0 0 0 1px var(--out); }
.story h3 a { color: inherit; text-decoration: none; }
.story h3 a:hover { text-decoration: underline; }
.story h3 { display: flex; flex-wrap: wrap; column-gap: 1rem; }
.story h3 .when { margin-left: auto; color: var(--dim); font-weight: normal; }
.finding { margin: .75rem 0; padding: .1rem 0 .1rem .8rem; border-left: 4px solid; }
.finding > :not(h4) { color: var(--ink); }
.finding p code { display: inline-block; padding: 0 .25rem; background: var(--card); border-radius: 4px; user-select: all; }
.members { margin-top: .5rem; }
.members > summary, .finding summary, .fold > summary { color: var(--out); }
.members > details { margin: .25rem 0 .25rem 1rem; }
.members .connection { margin: .5rem 0 1rem; }
.rows a { display: block; padding-left: 2ch; text-indent: -2ch; color: inherit; text-decoration: none; white-space: pre-wrap; }
.rows a:hover { text-decoration: underline; }
.rows :target { background: var(--changed); }
`;

/** The lanes take a share of the width, whatever their number, so the text always has the rest. */
const LADDER = `
.ladder { container: ladder / inline-size; margin: .75rem 0 0; }
.ladder > * { --drawn: min(var(--lanes) * 6rem, 42cqi); --lane: calc(var(--drawn) / var(--lanes)); --time: 10ch; }
@container ladder (max-width: 62rem) { .ladder > * { --drawn: min(var(--lanes) * 6rem, 30cqi); } }
@container ladder (max-width: 34rem) {
  .ladder > * { --drawn: min(var(--lanes) * 1.25rem, 24cqi); --time: 0px; }
  .ladder .rung { display: block; position: relative; padding-left: var(--drawn); }
  .ladder .lanes { position: absolute; inset: 0 auto 0 0; width: var(--drawn); }
  .ladder .time { float: right; padding: 0 0 0 1ch; }
  .ladder .heads { display: flex; flex-direction: row-reverse; justify-content: space-between; padding: 0; }
  .ladder .nodes { width: var(--drawn); }
  .ladder .node > b { flex-grow: 1; align-content: center; }
  .ladder .node > div { display: none; }
  .ladder .what { padding-left: .5rem; }
  .ladder .walk .step { display: block; }
}
.rung { display: grid; grid-template-columns: var(--time) var(--drawn) 1fr; break-inside: avoid; }
.heads { align-items: end; break-after: avoid; }
.nodes, .node > div { display: flex; }
.node { container-type: inline-size; display: flex; flex-direction: column; text-align: center; }
.node > div { flex: 1; }
.node > b { margin: 0 1px; background: var(--card); }
.lane { container-type: inline-size; flex: 1; display: flex; justify-content: center; align-items: end; padding-block: 2px;
  font-size: 11px; line-height: 1.1; }
@container (max-width: 3.6rem) { .lane span { writing-mode: vertical-rl; rotate: 180deg; text-align: left; white-space: nowrap; } }
@container (max-width: 2.5rem) { .node > b { writing-mode: vertical-rl; rotate: 180deg; align-content: center; flex-shrink: 0; white-space: nowrap;
  padding-block: 0; padding-inline: 3px; font-size: 11px; line-height: 1; } }
.time { padding-right: .5rem; text-align: right; color: var(--dim); }
.what { padding-left: .75rem; }
.title { break-after: avoid; }
.title .what { padding-top: .6rem; }
.where { color: var(--dim); }
.where b { color: var(--ink); font-weight: normal; }
.ladder .place { float: right; margin-left: 1rem; }
.what, .reason, .step > div { display: flow-root; }
.reason { clear: right; padding-left: 2ch; color: var(--dim); }
.lanes { position: relative; }
.lanes, .unfold > summary::before { background: linear-gradient(90deg, transparent calc(50% - 1px), var(--rule) 0 50%,
  transparent 0) 0 0 / var(--lane); }
.lanes i { position: absolute; top: 10px; left: calc((var(--at) + .5) * var(--lane)); font-style: normal; }
.request { --way: var(--out); }
.reply { --way: var(--good); }
.dot { width: 8px; height: 8px; margin: -4px; border-radius: 50%; background: var(--way); }
.arrow { width: calc(var(--span) * var(--lane) - 6px); margin: -1px 3px; border-top: 2px solid var(--way); }
.arrow.wrapped { --way: var(--tunnel); margin-top: -3px; border-top: 6px double var(--way); }
.arrow::after { content: ''; position: absolute; top: -6px; border: 5px solid transparent; --head: min(9px, var(--lane) / 3); }
.arrow.wrapped::after { top: -8px; }
.arrow.rightward::after { right: -5px; border-left: var(--head) solid var(--way); }
.arrow.leftward::after { left: -5px; border-right: var(--head) solid var(--way); }
.sign { transform: translate(-50%, -50%); font-size: 18px; line-height: 1; }
.sign.drop, .sign.lost, .sign.left { font-weight: bold; background: var(--paper); }
.unfold > summary { position: relative; padding-left: calc(var(--time) + var(--drawn) + .75rem); color: var(--out); }
.unfold > summary::before { content: ''; position: absolute; inset: 0 auto 0 var(--time); width: var(--drawn); }
.walk { margin: .25rem 0 .5rem; padding: .4rem .6rem; border: 1px solid var(--rule); border-radius: 4px; }
.walk .step { display: grid; grid-template-columns: 20ch 1fr; }
.walk .step > div { padding-left: min(var(--depth) * 2ch, 15%); }
`;

const DUMPS = `
.lines > div { display: grid; grid-template-columns: calc(var(--digits) * 1ch) 1fr; gap: 1.5ch; padding: 0 .6rem; }
.lines i { color: var(--dim); font-style: normal; text-align: right; user-select: none; }
.lines .cited, .lines :target { background: var(--changed); }
.source { display: none; position: fixed; z-index: 1; inset: auto 0 0; max-width: 84rem; max-height: 60vh; margin: auto;
  flex-direction: column; background: var(--card); border: 1px solid var(--dim); border-bottom: 0; border-radius: 8px 8px 0 0;
  box-shadow: 0 -4px 24px #0005; }
.source:has(:target) { display: flex; }
.source header { display: flex; justify-content: space-between; gap: 1rem; padding: .5rem .6rem; border-bottom: 1px solid var(--rule); }
.source header a { flex: none; }
.source header span { font-weight: normal; }
.source > div { overflow-y: auto; overscroll-behavior: contain; }
.source [id] { scroll-margin: 25vh; }
`;

const SMALL_AND_PRINTED = `
@media (max-width: 40rem) {
  body { padding: .75rem; font-size: 14px; }
  h1 { font-size: 1.25rem; }
  th, td { padding-right: .5rem; }
  .backends, .index { font-size: 12px; }
  .axis g:nth-child(even), .index :is(th, td):nth-child(2) { display: none; }
  .backends th { font-size: 10.5px; }
  .story { padding: .6rem; }
  .members > details { margin-left: 0; }
}
@page { margin: 14mm; }
@media print {
  :root { font-size: 13px; --mono: 10px/15px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; }
  body { padding: 0; font-size: 12px; }
  .lanes i { top: 7.5px; }
  .lane { font-size: 9px; }
  a { text-decoration: none; }
  h2, h3, h4, summary, .legend, .story > p, .story > p + .facts { break-after: avoid; }
  .finding, tr, figure { break-inside: avoid; }
  .story { padding: .75rem 0 0; border-width: 1px 0 0; border-radius: 0; }
  .source:has(:target), .unfold:not([open]), .on-screen { display: none; }
  .on-paper::details-content { content-visibility: visible; }
}
`;

export const STYLE = new Markup(BASE + FIRST_SCREEN + STORIES + LADDER + DUMPS + SMALL_AND_PRINTED);
