// Without a validator, Swagger UI calls no one else.
SwaggerUIBundle({ url: "/api/openapi.json", dom_id: "#api", validatorUrl: null });
