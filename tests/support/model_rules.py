"""What the real model APIs refuse, for the mock model.

    model_rules.py DIR    Writes DIR/schemas.json from the vendors' SDKs in DIR

The SDKs' types are generated from the vendors' published API descriptions.
"""

import functools
import json
import re
import sys
from pathlib import Path

SCHEMAS = {}
# Accepted from the vendors' own agents, although their SDKs do not list them.
UNLISTED = {"responses": ["client_metadata"], "messages": [], "chat": [], "gemini": []}


def use(folder):
    sys.path.append(str(folder))
    SCHEMAS.update(json.loads((Path(folder) / "schemas.json").read_text()))


@functools.cache
def validator(name):
    import jsonschema

    return jsonschema.Draft202012Validator(SCHEMAS[name])


def mismatch(name, value):
    import jsonschema

    error = jsonschema.exceptions.best_match(validator(name).iter_errors(value))
    return error and f"{'.'.join(map(str, error.absolute_path))}: {error.message[-300:]}"


def fault_in(dialect, request, body):
    """Why the real API would answer 400, or None."""
    model = body.get("model", "")
    if model in ("deepseek-chat", "deepseek-reasoner"):
        return f"The model {model} has been retired"
    if dialect == "chat" and "max_tokens" in body and re.match(r"gpt-[5-9]|o\d", model):
        return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if (
        body.get("tools") == []
        and dialect == "chat"
        or "tool_choice" in body
        and not body.get("tools")
        and dialect != "responses"
    ):
        return "tool_choice needs tools, and tools cannot be empty"
    if dialect == "messages" and "/v1/messages" in request.path and "anthropic-version" not in request.headers:
        return "anthropic-version: header is required"
    body = {key: value for key, value in body.items() if key not in UNLISTED[dialect]}
    if dialect == "messages" and "/v1/messages" not in request.path:
        # The clouds have the model in the path, and the version and the betas in the body.
        if not body.pop("anthropic_version", None):
            return "anthropic_version: field required"
        body.pop("anthropic_beta", None)
        body["model"] = "in the path"
    return mismatch(dialect, body)


def is_signed_for_aws(request, body, key_id, secret, region):
    """As AWS's own library would have signed it."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.*?)/.*, SignedHeaders=(.*), Signature=(.*)",
        request.headers.get("Authorization", ""),
    )
    if not given or given[1] != key_id:
        return False
    signed = given[2].split(";")
    if any(name.lower().startswith("x-amz-") and name.lower() not in signed for name in request.headers):
        return False
    again = AWSRequest(
        "POST", f"https://{request.headers['Host']}{request.path}", {n: request.headers[n] for n in signed}, body
    )
    again.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(key_id, secret), "bedrock", region)
    return signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again) == given[3]


def write_schemas(folder):
    sys.path.insert(0, str(folder))
    import anthropic.types.beta as claude
    import openai.types.chat as chat
    import openai.types.responses as responses
    import pydantic
    from anthropic.types.beta import message_create_params
    from google.genai import types as google
    from openai.types.chat import completion_create_params
    from openai.types.responses import response_create_params
    from pydantic.json_schema import GenerateJsonSchema

    class Generator(GenerateJsonSchema):
        def handle_invalid_for_json_schema(self, *_):
            return {}

    def schema(kind, closed=False):
        made = pydantic.TypeAdapter(list[kind], config={"arbitrary_types_allowed": True}).json_schema(
            schema_generator=Generator
        )
        top = made["$defs"].get(made["items"].get("$ref", "").rpartition("/")[2], made["items"])
        if closed:
            top = top | {
                "additionalProperties": False,
                "required": [k for k in top.get("required", []) if k != "stream"],
            }
            top["properties"] = top["properties"] | {"stream": {"type": "boolean"}}
        return top | {"$defs": made["$defs"]}

    class GeminiRequest(pydantic.BaseModel, extra="forbid"):
        contents: list[google.Content]
        systemInstruction: google.Content | None = None
        tools: list[google.Tool] | None = None
        toolConfig: google.ToolConfig | None = None
        generationConfig: google.GenerationConfig | None = None
        safetySettings: list[google.SafetySetting] | None = None
        cachedContent: str | None = None
        labels: dict[str, str] | None = None

    schemas = {
        "responses": schema(response_create_params.ResponseCreateParamsStreaming, closed=True),
        "chat": schema(completion_create_params.CompletionCreateParamsStreaming, closed=True),
        "messages": schema(message_create_params.MessageCreateParamsStreaming, closed=True),
        "gemini": schema(GeminiRequest),
        "responses reply": schema(responses.ResponseStreamEvent),
        "chat reply": schema(chat.ChatCompletionChunk),
        "messages reply": schema(claude.BetaRawMessageStreamEvent),
        "gemini reply": schema(google.GenerateContentResponse),
    }
    # Google reads an enum's values in either case.
    types = schemas["gemini"]["$defs"]["Type"]["enum"]
    types += [name.lower() for name in types]
    (Path(folder) / "schemas.json").write_text(json.dumps(schemas))


if __name__ == "__main__":
    write_schemas(sys.argv[1])
