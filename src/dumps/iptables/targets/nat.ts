import type {Action} from '../../../model/rule.ts';
import {Unreadable} from '../../rules/steps.ts';
import {readNatNetwork, readNatTo} from '../../rules/values.ts';
import type {Options, TargetExtension, Wording} from '../extension.ts';
import {setMark} from './changes.ts';

const FLAGS: Wording = [/(random-fully|random|persistent)/, '--$1'];

const isRandom = (options: Options): boolean => options.has('random') || options.has('random-fully');

const addressNat = (kind: 'DNAT' | 'SNAT', option: string): TargetExtension => ({
  tables: ['nat'],
  compile(options) {
    const to = options.get(option) ?? options.get('to');
    if (to === undefined) throw new Unreadable('the dump does not show its address');
    return [{kind, to: readNatTo(to), randomPort: isRandom(options)}];
  },
  listed: [[/to:(\S*)/, `--${option} $1`], FLAGS],
});

const portNat = (kind: 'MASQUERADE' | 'REDIRECT', wording: RegExp): TargetExtension => ({
  tables: ['nat'],
  compile(options) {
    const ports = options.get('to-ports') ?? options.get('to-port') ?? options.get('to');
    return [{kind, to: ports === undefined ? {} : readNatTo(`:${ports}`), randomPort: isRandom(options)}];
  },
  listed: [[wording, '--to-ports $1'], FLAGS],
});

export const NAT_TARGETS: Record<string, TargetExtension> = {
  DNAT: addressNat('DNAT', 'to-destination'),
  SNAT: addressNat('SNAT', 'to-source'),
  MASQUERADE: portNat('MASQUERADE', /masq ports: (\S+)/),
  REDIRECT: portNat('REDIRECT', /redir ports (\S+)/),
  NETMAP: {
    tables: ['nat'],
    compile: options => [
      {kind: 'NETMAP', to: {...readNatNetwork(options.get('to') ?? ''), keepsHost: true}, randomPort: false},
    ],
    listed: [[/(?:to:)?([\da-f.:]+\/[\d.]+)/, '--to $1']],
  },
  TPROXY: {
    tables: ['mangle'],
    compile(options) {
      const [address, port, mark] = ['on-ip', 'on-port', 'tproxy-mark'].map(name => options.get(name));
      const host = address && address !== '0.0.0.0' && address !== '::' ? `[${address}]` : '';
      const action: Action = {kind: 'tproxy', to: readNatTo(port && port !== '0' ? `${host}:${port}` : host)};
      return [...(mark ? [setMark('mark', 'set-xmark', mark)] : []), action, {kind: 'accept'}];
    },
    listed: [[/TPROXY redirect (\S+):(\d+) mark (\S+)/, '--on-ip $1 --on-port $2 --tproxy-mark $3']],
  },
};
