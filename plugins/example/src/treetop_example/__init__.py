"""Example plugins for treetop: two providers, an action and a screen."""
