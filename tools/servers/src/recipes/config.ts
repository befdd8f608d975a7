import type { ServerOptions } from '../types.js';

type Config = ServerOptions['config'];

/**
 * Joins layers of configuration into one file. All four servers read `name = value` lines, and
 * take the last line that names a setting.
 */
export function configFile(layers: Config[], format: (value: string) => string = String): string {
  const lines = layers.flatMap((layer = {}) =>
    typeof layer === 'string'
      ? layer
      : Object.entries(layer).map(([name, value]) => `${name} = ${format(String(value))}`),
  );
  return `${lines.join('\n')}\n`;
}
