// Who may import whom, for dependency-cruiser. It sees files and not names, so biome.json keeps a row's columns in.

/** Each may import only earlier ones. */
const LAYERS = [
  ...['base', 'packet', 'capture', 'model', 'dumps', 'input', 'correlate', 'dataplane', 'analysis', 'findings'],
  ...['survey', 'view', 'output', 'tui', 'acquire', 'commands'],
];

const inside = (...folders) => `^src/(${folders.join('|')})/`;

const RULES = [
  ...LAYERS.map((layer, index) => ({
    name: `${layer}-imports-only-earlier-layers`,
    from: {path: inside(layer)},
    to: {path: '^src/', pathNot: inside(...LAYERS.slice(0, index + 1))},
  })),
  {name: 'every-folder-is-a-layer', from: {}, to: {path: '^src/[^/]+/', pathNot: inside(...LAYERS)}},
  {
    name: 'state-knows-no-captures',
    from: {path: inside('model', 'dumps', 'dataplane')},
    to: {path: inside('packet', 'capture', 'input', 'correlate')},
  },
  {
    name: 'only-traffic-leaves-the-correlator',
    from: {path: inside('analysis', 'findings', 'survey', 'view', 'output', 'tui')},
    to: {path: inside('correlate/join', 'correlate/connections')},
  },
  {
    name: 'the-engine-runs-no-plane-by-name',
    from: {path: inside('dataplane/engine')},
    to: {path: inside('dataplane/[^/]+'), pathNot: inside('dataplane/engine'), dependencyTypesNot: ['type-only']},
  },
];

export default {
  forbidden: RULES.map(rule => ({...rule, severity: 'error'})),
  options: {includeOnly: '^src/', tsPreCompilationDeps: true},
};
