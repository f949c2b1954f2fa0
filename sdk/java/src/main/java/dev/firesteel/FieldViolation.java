package dev.firesteel;

/**
 * A field of a request that was refused.
 *
 * @param field its path in the request, such as {@code spec.priority}
 * @param description what is wrong with it, and what to do
 */
public record FieldViolation(String field, String description) {}
