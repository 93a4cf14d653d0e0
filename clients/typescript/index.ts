import createClient from "openapi-fetch";

import type { paths } from "./schema.js";

export type { components, paths } from "./schema.js";

export function connect(baseUrl: string, apiKey: string) {
  return createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${apiKey}` } });
}
