import type { Roster } from '@acklast/core';

/** For a source that is opened without a database. */
export function loneRoster(): Roster {
  const notes = new Map<string, string>();
  return {
    claim: async () => {},
    takeTurn: async () => true,
    endTurn: async () => {},
    report: () => {},
    recall: async (name) => notes.get(name),
    remember: async (name, note) => void notes.set(name, note),
  };
}
