"""All use of Textual's private API. Check this folder whenever Textual is upgraded."""
