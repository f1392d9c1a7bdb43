import { unescape } from 'node:querystring';
import type { Claim, Kind } from '../../../core/store/lock-store.js';

// Notes follow a claim's name in a record, each as `;<letter>=<value>`:
// c a cooldown, p permits and limit, l the label, t the ticket of a hold in transit, u a ticket that has been used.

export function notesOf({ kind, permits, label, cooling }: Claim): string {
  const weight = cooling ? ';c=1' : permits > 1 ? `;p=${permits}/${kind}` : '';
  return label === undefined ? weight : weight + labelNote(label);
}

/** The claims of a batch mostly come from one method, and so have one label. */
let last = { label: '', note: ';l=' };

function labelNote(label: string): string {
  if (label !== last.label) last = { label, note: `;l=${encodeURIComponent(label)}` };
  return last.note;
}

/** The kind as a record has it. */
export function letterOf({ kind, permits }: Claim): string | number {
  return kind === 'write' || permits > 1 ? 'w' : kind === 'read' ? 'r' : kind;
}

export function kindOf(letter: string): Kind {
  return letter === 'w' ? 'write' : letter === 'r' ? 'read' : Number(letter);
}

export interface Noted {
  readonly name: string;
  readonly label: string | undefined;
  readonly permits: number;
  readonly cooling: boolean;
}

/** Splits a name from its notes. */
export function readNotes(text: string): Noted {
  const [name, ...notes] = text.split(';');
  const value = (letter: string): string | undefined => notes.find((note) => note.startsWith(`${letter}=`))?.slice(2);
  const label = value('l');
  return { name: name!, label: label && unescape(label), permits: parseInt(value('p') ?? '1'), cooling: value('c') !== undefined };
}
