// A tool's input and a typed answer are described by a Standard Schema, such as Zod's, or by JSON Schema.

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { OutboardError } from "./errors.js";

export type JsonSchema = Record<string, unknown>;
export type Schema = StandardSchemaV1 | JsonSchema;
export type Infer<Given> = Given extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<Given> : unknown;

function isStandard(schema: Schema): schema is StandardSchemaV1 {
  return "~standard" in schema;
}

export function toJsonSchema(schema: Schema | undefined): JsonSchema | undefined {
  if (!schema || !isStandard(schema)) return schema;
  const { jsonSchema, vendor } = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema) {
    const advice = "upgrade it, wrap it with its library's Standard JSON Schema adapter, or give a JSON Schema";
    throw new OutboardError(`this ${vendor} schema cannot describe itself to a model: ${advice}`);
  }
  return { ...jsonSchema.input({ target: "draft-2020-12" }), $schema: undefined };
}

/** The engine has checked the JSON Schema. This adds a Standard Schema's defaults, transforms and own rules. */
export async function parse(
  schema: Schema | undefined,
  value: unknown,
): Promise<{ value: unknown } | { fault: string }> {
  const result = schema && isStandard(schema) ? await schema["~standard"].validate(value) : { value };
  if (!("issues" in result) || !result.issues) return result;
  const place = ({ path = [] }: StandardSchemaV1.Issue) =>
    path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
  return { fault: result.issues.map((issue) => [place(issue), issue.message].filter(Boolean).join(": ")).join("; ") };
}
