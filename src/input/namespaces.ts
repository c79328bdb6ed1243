// Collections and sos reports say which of their files are of a host's other network namespaces.
import {groupBy} from '../base/maps.ts';
import type {Given, InputFile} from './files.ts';
import type {Piece} from './pieces.ts';

/** Where a bundle says that a file was taken. Without `namespace`, in the host's first. */
export type Origin = {readonly host: string; readonly namespace?: string; readonly interface?: string};

/** A namespace goes by its own name, unless a host or another host's namespace has that too. */
export function nodeNamer(origins: readonly Origin[]): (origin: Origin) => string {
  const hosts = new Set(origins.map(({host}) => host));
  const alike = groupBy(origins, ({namespace}) => namespace);
  const hostsOf = new Map([...alike].map(([name, each]) => [name, new Set(each.map(({host}) => host)).size]));
  const isShared = (name: string): boolean => hosts.has(name) || hostsOf.get(name) !== 1;
  return ({host, namespace}) => (!namespace ? host : isShared(namespace) ? `${host}:${namespace}` : namespace);
}

/** Gives the pieces their nodes. An argument that names a whole bundle's node names its host. */
export function withOrigins(pieces: readonly Piece[], originOf: (file: string) => Origin | undefined): Piece[] {
  const origins = new Map<InputFile, Origin>();
  for (const input of new Set(pieces.map(piece => piece.input))) {
    const origin = originOf(input.file);
    if (origin && (!input.given || (origin.namespace && input.depth > 0)))
      origins.set(input, {...origin, host: input.given?.node ?? origin.host});
  }
  const nameOf = nodeNamer([...origins.values()]);
  const placed = new Map(
    [...origins].map(([input, origin]): [InputFile, InputFile] => {
      const host = origin.namespace && origin.host;
      const given: Given = {node: nameOf(origin), host, interface: origin.interface, byManifest: true};
      return [input, {...input, given}];
    }),
  );
  return pieces.map(piece => ({...piece, input: placed.get(piece.input) ?? piece.input}));
}
