"""Measures how much of a user's hidden habit each optimiser learns from the same chats.

A simulated user complains about three of the answers that break a habit. The complaints are
model-written. Code then scores requests that no optimiser saw. In a trap, the right result is no edit.
"""
