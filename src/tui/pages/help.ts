import {BINDINGS} from '../keys.ts';
import {fit, type Line, rule, type Style, span, wrap} from '../line.ts';

const SIGNS: readonly (readonly [sign: string, style: Style, meaning: string])[] = [
  ['──►●', 'lane', 'a capture saw the packet on this interface'],
  ['══►■', 'tunnel', 'the same, inside a tunnel'],
  ['▣', 'tunnel', 'WireGuard or IPsec encrypts or decrypts it'],
  ['◆ ◇', 'nat', 'a translation, and one that is undone for a reply'],
  ['✕', 'fault', 'dropped here, or lost on the way from here'],
  ['?', 'note', 'it left the captured network'],
  ['~', 'plain', 'the time rests on an estimated clock offset'],
];

const FILTERS = [
  ['by address', 'host 10.0.0.1, net 10.244.0.0/16, port 53, tcp, udp, icmp, sctp'],
  ['by name', 'pod web-1, service web, node worker1'],
  ['by side', 'src pod web-1, dst 10.96.0.10, dst port 53'],
  ['by result', 'fault, lost, refused, stalled, reset, rst, finding CODE'],
  ['by quality', 'slow, latency > 1s, loss, loss > 1%'],
  ['by message', 'status 503, 5xx, dns example.com, tls example.com'],
  ['by time', 'since 11:07, until 11:07:42, during +10s..+1m, since -5m'],
  ['combined', 'and, or, not, parentheses; a bare address, port or name will do'],
];

export function helpLines(width: number): Line[] {
  const row = (label: string, style: Style, text: string): Line[] =>
    wrap([...fit([span(`  ${label}`, style)], 20), span(text)], width, 20);
  const keysOf = ({shown, keys}: {shown: string; keys: readonly string[]}): string =>
    [shown, ...keys.filter(key => key.length === 1 && key !== shown)].join('  ');
  return [
    rule([span('keys', 'bold')], width),
    ...Object.values(BINDINGS).flatMap(binding => row(keysOf(binding), 'lane', binding.help)),
    rule([span('the ladder', 'bold')], width),
    ...SIGNS.flatMap(([sign, style, meaning]) => row(sign, style, meaning)),
    rule([span('filters', 'bold')], width),
    ...FILTERS.flatMap(([label, text]) => row(label, 'dim', text)),
  ];
}
