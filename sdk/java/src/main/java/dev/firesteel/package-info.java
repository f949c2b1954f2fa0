/**
 * Submits Spark jobs to a Firesteel service and follows them; begin at {@link
 * dev.firesteel.FiresteelClient}. The generated messages and stubs are in {@code dev.firesteel.v1}.
 */
package dev.firesteel;
