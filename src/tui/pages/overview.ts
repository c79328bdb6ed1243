import {formatProblem} from '../../base/problem.ts';
import {counted} from '../../base/words.ts';
import type {NodeState} from '../../model/node.ts';
import type {Report} from '../../view/report.ts';
import {clockOfNode} from '../../view/times.ts';
import {fit, gap, type Line, rule, type Style, span, wrap} from '../line.ts';

const LABEL_WIDTH = 11;

function stateText(state: NodeState | undefined): string {
  if (!state) return 'none';
  const sizes: [number | undefined, string][] = [
    [state.rules.tables.length, 'rule table'],
    [state.rules.ipsets.size, 'ipset'],
    [state.ipvs?.length, 'IPVS service'],
    [state.interfaces.size, 'interface'],
    [state.routes?.length, 'route'],
    [state.conntrack?.length, 'tracked connection'],
    [state.sysctls.size, 'sysctl'],
  ];
  return sizes.flatMap(([size, noun]) => (size ? [counted(size, noun)] : [])).join(', ') || 'none';
}

/** Per node: where it was captured, its clock, and which state is there and which is missing. */
export function overviewLines({evidence, traffic, missing}: Report, width: number): Line[] {
  const labelled = (label: string, texts: readonly Line[], style: Style = 'dim'): Line[] =>
    texts.flatMap((text, index) =>
      wrap([...fit([span(index === 0 ? `  ${label}` : '', style)], LABEL_WIDTH), ...text], width, LABEL_WIDTH + 2),
    );
  const plain = (text: string): Line => [span(text)];
  const nodes = new Set([...traffic.points.map(point => point.node), ...evidence.cluster.nodes.keys()]);
  const ofNode = (node: string): Line[] => {
    const captures = traffic.points
      .filter(point => point.node === node)
      .map(point => [
        ...fit([span(point.interface, 'lane')], 16),
        span(counted(traffic.framesAt(point), 'frame').padStart(16)),
        gap(2),
        span(point.placed.capture.file.split('/').slice(-2).join('/'), 'dim'),
      ]);
    const placed = evidence.placements.filter(each => each.node === node);
    const placements = placed.map(({file, reason}) => plain(`${file}: ${reason}`));
    const commands = missing.flatMap(gaps => (gaps.node === node ? gaps.commands : []));
    const outputs = commands.map(command => [span('the output of ', 'dim'), span(command)]);
    return [
      rule([span(node, 'bold')], width),
      ...labelled('captures', captures.length > 0 ? captures : [plain('none')]),
      ...labelled('clock', captures.length > 0 ? [plain(clockOfNode(node, traffic.clocks.all))] : []),
      ...labelled('state', [plain(stateText(evidence.cluster.nodes.get(node)))]),
      ...labelled('placed', placements),
      ...labelled('missing', outputs, 'note'),
      [],
    ];
  };
  const problems = evidence.problems.flatMap(problem => wrap([gap(2), span(formatProblem(problem))], width, 4));
  return [
    ...(problems.length > 0 ? [rule([span('warnings', 'note')], width), ...problems, []] : []),
    ...[...nodes].flatMap(ofNode),
  ];
}
