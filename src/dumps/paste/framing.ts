import type {Grammar} from './remarks.ts';

/** How the output of one tool begins, goes on and ends. Each pattern is for trimmed lines, unless it says otherwise. */
export type Framing = {
  /** Tests for lines that no other tool prints. */
  readonly claims: Pick<RegExp, 'test'>;
  /** Matches untrimmed lines that go on with it, whatever else they look like. */
  readonly holds?: RegExp;
  /** Matches the commands whose output it is even if no line says so, as when it is empty. */
  readonly command?: RegExp;
  /** `objects` are of no one node, and their reader wants no prose. The reader of `packets` repairs them itself. */
  readonly content?: 'objects' | 'packets';
  /** Matches the commands that print it. */
  readonly printedBy?: RegExp;
  /** Matches untrimmed lines that the tool prints, though nothing in them says so. */
  readonly details?: RegExp;
  /** Matches what is left of its lines after damage or redaction. */
  readonly remnant?: RegExp;
  /** Matches the part of a line that one output has only once. After prose, a repeat is a quote or a second dump. */
  readonly mark?: RegExp;
  /** A repeated mark begins another output even with no prose above it. */
  readonly neverRepeats?: boolean;
  /** Matches a line that begins the output. */
  readonly once?: RegExp;
  /** Matches a line that begins a block, such as a chain or a device. A caption above it does not end the output. */
  readonly block?: RegExp;
  /** Between these two lines, nothing ends the output. */
  readonly frame?: {readonly opens: RegExp; readonly closes: RegExp};
  /** Absent where people's remarks cannot be told from what the tool prints. */
  readonly grammar?: Grammar;
};
