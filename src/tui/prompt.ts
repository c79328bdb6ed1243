/** A line being typed, with the editing keys of a shell. */
export type Prompt = {readonly before: string; readonly after: string};

const LAST = /.?$/su;
const FIRST = /^.?/su;

export function edited({before, after}: Prompt, key: string): Prompt {
  switch (key) {
    case 'backspace':
      return {before: before.replace(LAST, ''), after};
    case 'left':
      return {before: before.replace(LAST, ''), after: before.match(LAST)?.[0] + after};
    case 'right':
      return {before: before + after.match(FIRST)?.[0], after: after.replace(FIRST, '')};
    case 'home':
    case 'ctrl-a':
      return {before: '', after: before + after};
    case 'end':
    case 'ctrl-e':
      return {before: before + after, after: ''};
    case 'ctrl-u':
      return {before: '', after};
    case 'ctrl-k':
      return {before, after: ''};
    case 'ctrl-w':
      return {before: before.slice(0, before.trimEnd().lastIndexOf(' ') + 1), after};
    default:
      return {before: [...key].length === 1 ? before + key : before, after};
  }
}
