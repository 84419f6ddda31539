// What a TypeScript user writes, against types generated from openapi.json.
// It takes the service's URL and key, a model's bytes and the rest of its registration, and an applicant.
import createClient from "openapi-fetch";
import type { components, paths } from "./build/schema.js";

type Schemas = components["schemas"];

export async function useService(
  baseUrl: string,
  key: string,
  model: Blob,
  registration: Omit<Schemas["Registration"], "file_id">,
  input: Schemas["CounterfactualRequest"]["input"],
) {
  const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
  const file = await client.POST("/v1/files", {
    body: "",
    bodySerializer: () => model,
    headers: { "Content-Type": "application/octet-stream" },
  });
  if (file.error) throw new Error(file.error.detail);
  const registered = await client.POST("/v1/models", { body: { ...registration, file_id: file.data.id } });
  if (registered.error) throw new Error(registered.error.detail);

  const body = { model_id: registered.data.id, input, tau: 1 };
  const answer = await client.POST("/v1/counterfactuals", { body });
  const refusal = await client.POST("/v1/counterfactuals", { body: { ...body, theta: 0 } });
  return {
    status: answer.data?.status,
    changed: answer.data?.changes?.map((change) => change.feature),
    blamed: refusal.error?.errors?.map((error) => error.field),
  };
}
