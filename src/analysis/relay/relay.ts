// Two connections that a program joins. It accepts the front leg, and opens the back leg for it.

/** What a link rests on. */
export type RelayGround =
  /** The back leg starts with a PROXY header that names the front leg. */
  | 'proxy-header'
  /** Both carry as many bytes, each way. */
  | 'bytes'
  /** Both carry the same HTTP request line or DNS question. */
  | 'request'
  /** The back leg failed, and the front leg then got a gateway's error or no answer. */
  | 'failure'
  /** A program that relays has the listening socket, or one program has both sockets. */
  | 'owner'
  /** The node redirected the front leg to a socket of its own. */
  | 'redirect'
  /** The back leg began while the front leg waited, and no other connection fits either. */
  | 'timing';

export type Relay = {
  /** Connections' ids. */
  readonly front: number;
  readonly back: number;
  /** Undefined where the proxy is known only by its address. */
  readonly node: string | undefined;
  readonly program: string | undefined;
  readonly grounds: readonly RelayGround[];
  /** Later requests of the front leg may have gone other ways. */
  readonly isForFirstRequest: boolean;
};

/** Only a header states the link. All else is inferred. */
export const isStated = ({grounds}: Relay): boolean => grounds.includes('proxy-header');
