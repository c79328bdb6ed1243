import type {Piece} from '../pieces.ts';

/** How sure the name of a site is. */
export const enum Firmness {
  /** Nothing in the names of its files tells them apart, so they are taken to belong together. */
  Unnamed,
  /** A word in a file's name, which may be a node's or not. */
  Label,
  /** An argument, a folder, a prompt or a node object names it. */
  Named,
}

/** A piece on its way to a node. `reason` is absent where the usual layout or an argument placed it. */
export type Member = {
  readonly piece: Piece;
  readonly role: string;
  interface?: string;
  namesInterface: boolean;
  reason?: string;
};

/** Pieces that are taken to be of one node. */
export type Site = {name: string; firmness: Firmness; readonly members: Member[]};

export const capturesOf = (site: Site): Member[] => site.members.filter(({piece}) => piece.capture);

/** Moves the members of one site to another, which takes the firmer name. The first is left empty. */
export function merge(from: Site, into: Site, reason: string): void {
  const keepsName = into.firmness >= from.firmness;
  for (const member of keepsName ? from.members : into.members) member.reason = reason;
  if (!keepsName) Object.assign(into, {name: from.name, firmness: from.firmness});
  into.members.push(...from.members.splice(0));
}
