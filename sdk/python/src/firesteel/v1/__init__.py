"""Generated from proto/ by sdk/python/generate. Do not edit."""
