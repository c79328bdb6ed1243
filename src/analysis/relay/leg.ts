import {Proto} from '../../base/protocols.ts';
import {NEVER} from '../../correlate/stream/messages-first.ts';
import {Gap} from '../../correlate/stream/timing-exchanges.ts';
import type {Sender, Summary, Traffic} from '../../correlate/traffic.ts';
import type {ProxyHeader} from '../../packet/application/proxy-header.ts';
import {asksOf, detailAt, firstStatusOf, gatewayErrorOf, questionOf} from '../stream/said.ts';
import {exchangesOf} from '../stream/time.ts';
import type {Batch} from './sites.ts';

/** A SYN and a FIN take up a number each. */
const lacksData = ({counting, start, next, acknowledged, bytes}: Sender): boolean =>
  counting && (((next - start) | 0) > bytes + 1 || ((acknowledged - start) | 0) > bytes + 2);

/** A connection at a site, as a possible leg. Times are in microseconds, and NaN for what never happened. */
export class Leg {
  readonly accepted: number;
  readonly asked: number;
  readonly answered: number;
  /** The captures missed some of its data, so its counts of bytes are too low. */
  readonly hasGaps: boolean;
  /** So many connections were waiting at once that it may have partners which were not looked for. */
  isCrowded = false;
  private read: string | undefined = undefined;
  private parsed: ProxyHeader | null | undefined = undefined;

  constructor(
    private readonly traffic: Traffic,
    readonly summary: Summary,
    readonly batch: Batch,
  ) {
    const {start, first} = summary;
    const timeOf = (after: number): number => (after === NEVER || first.isLate ? Number.NaN : start + after);
    this.hasGaps = lacksData(summary.client) || lacksData(summary.server);
    this.accepted = start + Math.max(0, first.accepted);
    this.asked = timeOf(first.asked);
    this.answered = timeOf(first.answered);
  }

  /** By how much a packet may have passed the proxy later than it was first seen. Times are rounded too. */
  get slack(): number {
    return this.summary.first.transit + 2;
  }

  /** Its beginning was captured. */
  get isWhole(): boolean {
    const {protocol, opened, clientFirst, start} = this.summary;
    return (protocol === Proto.Tcp ? opened : clientFirst) && !Number.isNaN(start);
  }

  /** The last moment at which a proxy can have begun a connection for its first request. */
  get waitedUntil(): number {
    return (this.answered || this.summary.last + (this.isHungUp ? 0 : Gap.Prompt)) + this.slack;
  }

  /** The server ended it, and had said nothing. */
  get isHungUp(): boolean {
    const {server, closing} = this.summary;
    return (
      server.bytes === 0 && (closing.closedBy === 'server' || (!closing.closedBy && closing.abort?.byClient === false))
    );
  }

  /** It never opened. */
  get hasFailed(): boolean {
    const {protocol, proceeded, server} = this.summary;
    return protocol === Proto.Tcp && !proceeded && (server.packets === 0 || this.summary.reset?.byClient === false);
  }

  /** It carried requests whose times are not known: those after its first. */
  get isReused(): boolean {
    const {summary} = this;
    const {client, server, closing} = summary;
    if (!this.isWhole) return client.bytes > 0;
    if (summary.messages?.kind === 'http' && this.requests > 0) return this.requests > 1;
    return this.requests > 1 || (exchangesOf(summary)?.count ?? 0) > 1 || (closing.turn > 0 && server.bytes > 0);
  }

  /** Until when a request of it may have been under way. */
  get busyUntil(): number {
    const {closing, last, moved} = this.summary;
    return (closing.turn > 0 ? last : moved || last) + this.slack;
  }

  get requests(): number {
    const {messages} = this.summary;
    return messages?.kind === 'http' ? messages.requests : asksOf(this.summary).length;
  }

  get status(): number | undefined {
    return firstStatusOf(this.summary);
  }

  get isGatewayError(): boolean {
    return gatewayErrorOf(this.summary) !== undefined;
  }

  /** The first request line or DNS question; empty if the captures lack it. */
  get request(): string {
    const {messages} = this.summary;
    if (this.summary.first.isLate) return '';
    if (this.read === undefined) {
      const [ask] = asksOf(this.summary);
      const {name, type} = ask ? questionOf(this.traffic, ask) : {name: '', type: ''};
      const line = messages?.kind === 'http' && detailAt(this.traffic, messages.first)?.label;
      this.read = line || (name && `${type} ${name.toLowerCase()}`);
    }
    return this.read;
  }

  get header(): ProxyHeader | undefined {
    if (this.parsed === undefined) this.parsed = detailAt(this.traffic, this.summary.first.header)?.proxyHeader ?? null;
    return this.parsed ?? undefined;
  }

  /** The client's bytes that a proxy would pass on. */
  get sent(): number {
    return this.summary.client.bytes - (this.header?.size ?? 0);
  }

  get listener(): string {
    return this.batch.listener;
  }

  get target(): string {
    return this.batch.target;
  }
}
